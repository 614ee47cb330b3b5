// Package tools generates the provider's documentation. It is a module of its
// own so that the generator's dependencies stay out of the provider's.
package tools

//go:generate go tool tfplugindocs generate --provider-dir .. --provider-name kafka --rendered-provider-name kafka
