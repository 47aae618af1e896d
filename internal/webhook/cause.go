package webhook

// Cause returns the part of a reason that failures can be grouped by. That is all of it, except that
// a redirect loses its target, which may differ for each event and may hold a redacted value.
func (c Code) Cause(reason string) string {
	if c.Status()/100 == 3 {
		return c.Text()
	}
	return reason
}

// Cause is what a delivery has in common with others that failed in the same way.
func (d *Delivery) Cause() string { return d.Code.Cause(d.Reason) }
