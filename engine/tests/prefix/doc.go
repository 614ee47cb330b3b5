// Package prefix tests mirrors that give their copies other names, and drills, on real brokers.
package prefix
