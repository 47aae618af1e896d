package webhook

// NewsSource names the built-in source of the relay's own news. It has no URL.
const NewsSource = "relay"

// The types of the events of [NewsSource].
const (
	NewsDeliveryFailed       = "delivery.failed"
	NewsDestinationFailing   = "destination.failing"
	NewsDestinationRecovered = "destination.recovered"
	NewsSourceSilent         = "source.silent"
	NewsSourceRejecting      = "source.rejecting"
	NewsRulesInvalid         = "rules.invalid"
)
