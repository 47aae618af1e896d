package schedule

// After a crash, nobody knows which attempt caused it, so every delivery that was running is suspected. The more
// crashes a delivery has been through, the fewer other suspects may run beside it. In the end it runs alone,
// so an innocent delivery is not set aside together with the one that causes the crashes.
const (
	// SuspectAfter is how many crashes in a row make a delivery a suspect.
	SuspectAfter = 2
	// SetAsideAfter is how many crashes in a row make it fail.
	SetAsideAfter = 6
)

// SuspectsAtOnce returns how many suspects may run on a node, including one that has been through that many crashes: 64, then 8, then 1.
func SuspectsAtOnce(crashes int) int { return max(64>>(3*max(crashes-SuspectAfter, 0)), 1) }
