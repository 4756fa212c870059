package wiring

var (
	NewShortlistingClient = newShortlistingClient
	SchedulingClient      = schedulingClient
)
