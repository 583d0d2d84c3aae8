package render

// These are the parts of CycloneDX's JSON that a bill uses. CycloneDX's own library has them too, but it loads
// encoding/gob and encoding/xml, which slows every start of the proxy. Tests read the result with that library.

type bomDocument struct {
	Schema       string `json:"$schema"`
	Format       string `json:"bomFormat"`
	SpecVersion  string `json:"specVersion"`
	SerialNumber string `json:"serialNumber,omitempty"`
	Version      int    `json:"version"`
	Metadata     struct {
		Tools struct {
			Components []bomComponent `json:"components"`
		} `json:"tools"`
		Component bomComponent `json:"component"`
	} `json:"metadata"`
	Components   []bomComponent   `json:"components,omitempty"`
	Services     []bomService     `json:"services,omitempty"`
	Dependencies []bomDependency  `json:"dependencies"`
	Compositions []bomComposition `json:"compositions,omitempty"`
}

type bomComponent struct {
	BOMRef             string         `json:"bom-ref,omitempty"`
	Type               string         `json:"type"`
	Group              string         `json:"group,omitempty"`
	Name               string         `json:"name"`
	Version            string         `json:"version,omitempty"`
	Description        string         `json:"description,omitempty"`
	Scope              string         `json:"scope,omitempty"`
	Hashes             []bomHash      `json:"hashes,omitempty"`
	PackageURL         string         `json:"purl,omitempty"`
	Pedigree           bomPedigree    `json:"pedigree,omitzero"`
	ExternalReferences []bomReference `json:"externalReferences,omitempty"`
	Properties         []bomProperty  `json:"properties,omitempty"`
}

type bomService struct {
	BOMRef     string        `json:"bom-ref"`
	Name       string        `json:"name"`
	Endpoints  []string      `json:"endpoints,omitempty"`
	Properties []bomProperty `json:"properties,omitempty"`
}

type bomDependency struct {
	Ref          string   `json:"ref"`
	Dependencies []string `json:"dependsOn,omitempty"`
}

type bomComposition struct {
	Aggregate  string   `json:"aggregate"`
	Assemblies []string `json:"assemblies"`
}

type bomHash struct {
	Algorithm string `json:"alg"`
	Value     string `json:"content"`
}

type bomPedigree struct {
	Commits []bomCommit `json:"commits"`
}

type bomCommit struct {
	UID string `json:"uid"`
}

type bomReference struct {
	URL  string `json:"url"`
	Type string `json:"type"`
}

type bomProperty struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
