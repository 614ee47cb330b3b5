// Package wake tells a loop that there is news, without ever waiting for it.
package wake

// Send wakes the reader of c, which has a buffer of one. News that comes while the reader is busy counts once.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
