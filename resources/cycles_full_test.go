//go:build full

package resources_test

const recoveryCycles = 2
