package turn

// ModelInfo is what a provider says of one of its models.
type ModelInfo struct {
	ID            string
	ContextWindow int      // 0 if it does not say
	Efforts       []string // from least to most; nil if it does not say
	NoImages      bool
	Unavailable   bool // the provider has it, but not for this account
}
