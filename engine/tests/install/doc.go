// Package install checks the ways to install and deploy the product: the commands of docs/manual/install.md,
// the release's archives, and the files in examples/deploy.
package install
