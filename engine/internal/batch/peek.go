package batch

import "encoding/binary"

// MaxTimestamp reads that field, in milliseconds, from a v2 batch that has been checked.
func MaxTimestamp(b []byte) int64 { return int64(binary.BigEndian.Uint64(b[atMaxTimestamp:])) }

// CodecOf reads the codec of a v2 batch that has been checked.
func CodecOf(b []byte) Codec { return Codec(b[atAttributes+1] & 0x07) }
