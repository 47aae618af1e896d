package dashboard

import "relay/internal/history"

// former is the page of a source or a destination that the status no longer lists, while stored events still link to it.
type former struct {
	// What is "source" or "destination", which is also the name of its filter in List.
	What, Name string
	List       history.Kind
}

func (f former) view() view {
	return view{Template: "former", Section: "Status", Title: f.Name, Data: f}
}
