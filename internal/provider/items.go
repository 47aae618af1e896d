package provider

import (
	"errors"
	"fmt"
)

// EachItem is a scheme in which every item of a batch is verified separately. One bad item rejects the batch.
type EachItem struct {
	// List is the dotted path of the items. The fields of Scheme are those of one item.
	List   string
	Scheme Scheme
}

func (e EachItem) String() string { return fmt.Sprintf("%s of each item of .%s", e.Scheme, e.List) }

func (e EachItem) prepare(p *Provider) (verifier, error) {
	prepared, err := e.Scheme.prepare(p)
	return eachItem{prepared, e.List}, err
}

type eachItem struct {
	verifier
	list string
}

// each calls visit with r narrowed to one item after another.
func (e eachItem) each(r *request, visit func() error) error {
	items, _ := r.value(e.list).([]any)
	if len(items) == 0 {
		return absentError("items in field ." + e.list)
	}
	defer func() { r.item = nil }()
	for i, value := range items {
		r.item = &item{value, fmt.Sprintf("%s.%d.", e.list, i)}
		err := visit()
		if _, absent := errors.AsType[absentError](err); absent {
			err = errors.New(err.Error()) // no longer an absentError, since the list shows that the sender uses this scheme
		}
		if err != nil {
			return fmt.Errorf("%w, in item %d", err, i+1)
		}
	}
	return nil
}

func (e eachItem) verify(r *request, keys []key) error {
	return e.each(r, func() error { return e.verifier.verify(r, keys) })
}

func (e eachItem) sign(r *request, k key) error {
	return e.each(r, func() error { return e.verifier.sign(r, k) })
}
