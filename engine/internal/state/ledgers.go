package state

// ConfigLedger records what the engine did to a destination topic's configs,
// so that it can be undone with the source gone.
type ConfigLedger struct {
	// Synced names the overrides that were copied from the source.
	Synced []string `json:"synced,omitempty"`
	// Held lists the configs under a hold, with what each returns to.
	Held []HeldConfig `json:"held,omitempty"`
}

// HeldConfig is a config and the override that it returns to; nil is none.
type HeldConfig struct {
	Name     string  `json:"name"`
	Original *string `json:"original,omitempty"`
}
