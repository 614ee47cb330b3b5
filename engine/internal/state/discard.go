package state

// Creation is the proof that a mirror has created a topic.
type Creation struct {
	MirrorID string `json:"mirrorId"`
	TopicID  string `json:"topicId"`
}

// Discards reports that the topic is to be deleted from the destination as it leaves the mirror. That takes a request
// which was made under [api.MirrorSpec.DeleteOnDestroy], and proof that this mirror created the topic.
func (v *View) Discards(claim Topic, mirror Mirror) bool {
	copied, _ := Copies.Get(v, TopicHome(claim.Name), "")
	asked := claim.Deleting && claim.Discard || mirror.Deleting && mirror.Spec.DeleteOnDestroy
	replaced := copied.DestinationTopicID != "" && copied.DestinationTopicID != copied.Created.TopicID
	return asked && !claim.Forgotten && copied.Created.MirrorID == claim.MirrorID && !replaced
}

// DeleteHome removes every record of a home when the transaction commits.
func (v *View) DeleteHome(tx *Tx, home Home) {
	for table := range decoders {
		for _, c := range v.list(table, &home) {
			tx.set(Change{Key: c.Key})
		}
	}
}
