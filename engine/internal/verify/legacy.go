package verify

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file makes franz-go read message formats v0 and v1 as the Java consumer does.

var decompressor = legacyLZ4{kgo.DefaultDecompressor()}

// legacyLZ4 takes the frames of format v0, whose header checksum Kafka got wrong.
type legacyLZ4 struct{ kgo.Decompressor }

func (d legacyLZ4) Decompress(frame []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	// Brokers compress every v0 batch themselves, always with this header.
	const header, rightChecksum = "\x04\x22\x4d\x18\x60\x40\x1a", 0x82
	if codec == kgo.CodecLz4 && bytes.HasPrefix(frame, []byte(header)) {
		frame = slices.Clone(frame)
		frame[len(header)-1] = rightChecksum
	}
	return d.Decompressor.Decompress(frame, codec)
}

// fixLegacyTimestamps gives v0 records the timestamp -1, and those inside a v1
// wrapper with LogAppendTime the wrapper's. The records were decoded from entries.
func fixLegacyTimestamps(records []*kgo.Record, entries []byte) {
	const frameSize, atLength, atMagic, atLastDelta, logAppendTime = 12, 8, 16, 23, 0x08
	for len(records) > 0 && len(entries) > atMagic {
		size := frameSize + int(binary.BigEndian.Uint32(entries[atLength:]))
		if size > len(entries) {
			return
		}
		// franz-go has parsed every whole entry before the last record, so each is long enough.
		entry := entries[:size]
		entries = entries[size:]
		last, magic := int64(binary.BigEndian.Uint64(entry)), entry[atMagic]
		if magic == 2 {
			last += int64(binary.BigEndian.Uint32(entry[atLastDelta:]))
		}
		wrapper := kmsg.MessageV1{Timestamp: -1}
		fix := magic == 0 || (magic == 1 && wrapper.ReadFrom(entry) == nil && wrapper.Attributes&logAppendTime != 0)
		for ; len(records) > 0 && records[0].Offset <= last; records = records[1:] {
			if fix {
				records[0].Timestamp = time.UnixMilli(wrapper.Timestamp)
			}
		}
	}
}
