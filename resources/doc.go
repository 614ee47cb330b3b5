// Package resources holds the provider's resources, list resources and data sources.
//
// They decide nothing themselves. A plan is a dry run on the engine, an apply
// is the same request for real followed by a wait, and this package translates
// between Terraform's values and those of [api].
package resources
