// Package batch reads, restamps and builds Kafka record batches. It does no I/O.
//
// Each walks the batches of a fetch response, Restamp prepares one for Produce,
// a Builder encodes records that cannot pass through, and Filler makes the
// batches that take up offsets in bulk.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
)

// ErrCorrupt is wrapped by every error about bytes that are not a valid batch.
var ErrCorrupt = errors.New("corrupt record batch")

// Where the fields of a v2 header begin. The older formats keep the offset, the
// length and the magic byte in the same places.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atSequence        = 53
	atRecords         = 57

	// HeaderSize is the size of a v2 batch without its payload.
	HeaderSize = 61
	// frameSize covers the offset and the length, which the length leaves out.
	frameSize = 12
	// maxLength is far above any batch that a broker takes. Without it, a
	// damaged length would pass for a batch that the response cut short.
	maxLength = 1 << 30

	currentMagic = 2
)

// The bits of a batch's attributes.
const (
	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

var wire = binary.BigEndian

// Batch is one batch whose checksum is right. A message of format v0 or v1
// counts as a batch too.
type Batch struct {
	// Raw aliases the data that the batch was read from.
	Raw []byte
	// BaseOffset and LastOffset are both inside the batch. The cleaner keeps
	// them when it removes records, so neither need hold a record.
	BaseOffset int64
	LastOffset int64
	// MaxTimestamp is in milliseconds. It, the producer's fields and
	// LeaderEpoch are -1 where the batch has none.
	MaxTimestamp  int64
	ProducerID    int64
	Sequence      int32
	LeaderEpoch   int32
	Records       int32
	ProducerEpoch int16
	Magic         int8
	Codec         Codec
	Control       bool
	Transactional bool
	LogAppendTime bool

	// messages is the uncompressed message set of a v0 or v1 batch, and shift
	// what makes its offsets absolute.
	messages []byte
	shift    int64
}

// Each yields the whole batches in data, and ignores one that is cut short at
// the end. It ends after an error. Batches of format v2 are not decompressed.
func Each(data []byte) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		for {
			raw, err := firstEntry(data)
			if raw == nil && err == nil {
				return
			}
			var b Batch
			if err == nil {
				b, err = parse(raw)
			}
			if err != nil {
				yield(Batch{}, fmt.Errorf("batch labelled with offset %d: %w", int64At(data, atBaseOffset), err))
				return
			}
			if !yield(b, nil) {
				return
			}
			data = data[len(raw):]
		}
	}
}

// Count returns how many batches [Each] yields at most. It reads only their lengths.
func Count(data []byte) (n int) {
	for raw, _ := firstEntry(data); raw != nil; raw, _ = firstEntry(data) {
		n, data = n+1, data[len(raw):]
	}
	return n
}

// PassesThrough reports whether a broker would store the payload as it is, and
// consumers read the same records from it.
func (b Batch) PassesThrough() bool {
	dense := int64(b.Records) == b.LastOffset-b.BaseOffset+1
	return dense && b.Magic == currentMagic && !b.Control && !b.LogAppendTime
}

// Restamp turns a v2 batch into one that a client may produce, in place. It can
// be repeated. The checksum is adjusted without reading the payload, so a
// payload that was damaged since it was checked still fails at the broker.
//
// The delete horizon is the source cleaner's deadline for tombstones. Clearing
// its bit gives the destination's consumers their own full delete.retention.ms,
// and changes no timestamp: those count from the same field either way.
func Restamp(b []byte, producerID int64, epoch int16, sequence int32) {
	before := checksum(b[:HeaderSize])
	stamp(b, producerID, epoch, sequence)
	wire.PutUint32(b[atCRC:], wire.Uint32(b[atCRC:])^carry(before^checksum(b[:HeaderSize]), len(b)-HeaderSize))
}

// stamp leaves the checksum to its caller.
func stamp(b []byte, producerID int64, epoch int16, sequence int32) {
	putInt64(b, atBaseOffset, 0)
	putInt32(b, atLeaderEpoch, -1)
	b[atAttributes+1] &^= transactionalBit | deleteHorizonBit
	putInt64(b, atProducerID, producerID)
	putInt16(b, atProducerEpoch, epoch)
	putInt32(b, atSequence, sequence)
}

// firstEntry returns the batch or message that data begins with, or nil if it is cut short.
func firstEntry(data []byte) ([]byte, error) {
	if len(data) < frameSize {
		return nil, nil
	}
	length := int32At(data, atLength)
	if length < minMessageLength || length > maxLength {
		return nil, corrupt("its length is %d", length)
	}
	size := frameSize + int(length)
	if len(data) < size {
		return nil, nil
	}
	return data[:size:size], nil
}

func parse(raw []byte) (Batch, error) {
	// The margin keeps every sum of an offset and a delta from overflowing.
	if offset := int64At(raw, atBaseOffset); offset < 0 || offset > math.MaxInt64/2 {
		return Batch{}, corrupt("its offset is out of range")
	}
	switch magic := raw[atMagic]; magic {
	case 0, 1:
		return parseLegacy(raw)
	case currentMagic:
		return parseCurrent(raw)
	default:
		return Batch{}, corrupt("message format v%d is unknown", magic)
	}
}

func parseCurrent(raw []byte) (Batch, error) {
	if len(raw) < HeaderSize {
		return Batch{}, corrupt("%d bytes are too few for a header", len(raw))
	}
	if stored, computed := wire.Uint32(raw[atCRC:]), checksum(raw); stored != computed {
		return Batch{}, badChecksum(stored, computed)
	}
	attributes := raw[atAttributes+1]
	base, delta := int64At(raw, atBaseOffset), int64(int32At(raw, atLastOffsetDelta))
	b := Batch{
		Raw:           raw,
		BaseOffset:    base,
		LastOffset:    base + delta,
		MaxTimestamp:  int64At(raw, atMaxTimestamp),
		ProducerID:    int64At(raw, atProducerID),
		Sequence:      int32At(raw, atSequence),
		LeaderEpoch:   int32At(raw, atLeaderEpoch),
		Records:       int32At(raw, atRecords),
		ProducerEpoch: int16At(raw, atProducerEpoch),
		Magic:         currentMagic,
		Codec:         Codec(attributes & codecMask),
		Control:       attributes&controlBit != 0,
		Transactional: attributes&transactionalBit != 0,
		LogAppendTime: attributes&logAppendTimeBit != 0,
	}
	switch {
	case delta < 0 || b.Records < 0 || int64(b.Records) > delta+1:
		return Batch{}, corrupt("it claims %d records in %d offsets", b.Records, delta+1)
	case b.Records > 0 && len(raw) == HeaderSize:
		return Batch{}, corrupt("it claims %d records and has no payload", b.Records)
	case b.LeaderEpoch < -1:
		return Batch{}, corrupt("its leader epoch is %d", b.LeaderEpoch)
	case b.Codec > Zstd:
		return Batch{}, corrupt("compression codec %d is unknown", b.Codec)
	}
	return b, nil
}

func badChecksum(stored, computed uint32) error {
	return corrupt("its checksum is %08x, but its bytes give %08x", stored, computed)
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
