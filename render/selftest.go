package render

// A SelfTest is what canaries found in a cage of one runtime.
type SelfTest struct {
	Runtime string   `json:"runtime"`
	Status  Status   `json:"status"` // OK, Failed, or Skipped for a runtime that builds no cage here
	Detail  string   `json:"detail"`
	Hints   []string `json:"hints,omitempty"`
	Held    []string `json:"canaries_stopped,omitempty"`
	Through []string `json:"canaries_through,omitempty"`
	Layers  []string `json:"layers_found,omitempty"`
	Missing []string `json:"layers_missing,omitempty"`
}

func (p *printer) selfTests(tests []SelfTest) {
	marks := map[Status]string{OK: "ok     ", Failed: "FAILED ", Skipped: "skipped"}
	for _, t := range tests {
		p.lines("  "+p.paint(statusColors[t.Status], marks[t.Status])+" ", "", "self-test of "+t.Runtime+": "+t.Detail)
		p.hints("          ", t.Hints)
	}
}
