package transform

import "maps"

// Also returns a mask that hides some texts too. A nil mask stays nil, and [HideAll] stays as it is.
func (m *Mask) Also(texts []string) *Mask {
	if m == nil || m == HideAll || len(texts) == 0 {
		return m
	}
	more := newMask()
	more.placed = m.placed
	maps.Copy(more.scalars, m.scalars)
	for _, text := range texts {
		more.addScalars(text)
	}
	return more.finish()
}
