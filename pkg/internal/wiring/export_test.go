package wiring

var (
	NewShortlistingClient = newShortlistingClient
)
