package schedule

// MaxAttempts bounds the attempts under way on a node. Even beyond it, each destination may always have one.
const MaxAttempts = 2048

// Share returns how many more attempts a destination may start on a node. own counts its attempts under
// way there, total those of all destinations, and askers the destinations that want to start some now.
//
// A destination may use at most three times as much of the budget as stays free. So a single destination
// gets most of the budget, many get equal parts, and destinations that hang never use all of it.
func Share(own, total, askers int) int {
	const usedPerFree = 3
	free := max(MaxAttempts-total, 0)
	share := min((usedPerFree*free-own)/(usedPerFree+1), max(free/max(askers, 1), 1))
	return max(share, 1-own, 0)
}
