package webhook

// AlertSource names the built-in source of the relay's own alerts. It has no URL.
const AlertSource = "relay"

// The types of the events of [AlertSource].
const (
	AlertDeliveryFailed       = "delivery.failed"
	AlertDestinationFailing   = "destination.failing"
	AlertDestinationDegraded  = "destination.degraded"
	AlertDestinationBacklog   = "destination.backlog"
	AlertDestinationRecovered = "destination.recovered"
	AlertSourceSilent         = "source.silent"
	AlertSourceRejecting      = "source.rejecting"
	AlertRecoveryFailing      = "source.recovery_failing"
	AlertRecoveryGap          = "source.recovery_gap"
	AlertCertificateFailing   = "certificate.failing"
	AlertRulesInvalid         = "rules.invalid"
)
