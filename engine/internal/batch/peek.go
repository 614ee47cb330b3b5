package batch

import "bytes"

// MaxTimestamp reads that field, in milliseconds, from a v2 batch that has been checked.
func MaxTimestamp(b []byte) int64 { return int64At(b, atMaxTimestamp) }

// CodecOf reads the codec of a v2 batch that has been checked.
func CodecOf(b []byte) Codec { return Codec(b[atAttributes+1] & codecMask) }

// SamePayload reports that two checked v2 batches encode their records alike, without decompressing either.
func SamePayload(a, b []byte) bool {
	return int64At(a, atBaseTimestamp) == int64At(b, atBaseTimestamp) && bytes.Equal(a[HeaderSize:], b[HeaderSize:])
}
