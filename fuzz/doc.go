// Package fuzz holds fuzz targets for mcpcage's exported packages, and a model
// of the monitor's guarantees. go test runs the targets' seeds and a short
// comparison with the model; docs/testing.md says how to run more of each.
package fuzz
