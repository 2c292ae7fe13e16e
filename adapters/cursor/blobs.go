package cursor

import "opencodex/adapters/cursor/agentpb"

const (
	maxStoredBlobs = 4096
	maxStoredBytes = 64 << 20
)

// A blobStore keeps what the server stores during one Run.
type blobStore struct {
	blobs map[string][]byte
	bytes int
}

// answer replies to a KV request. Ours are the blobs of the prompt.
func (s *blobStore) answer(req *agentpb.KvServerMessage, ours map[string][]byte) *agentpb.AgentClientMessage {
	reply := &agentpb.KvClientMessage{Id: req.GetId()}
	if get := req.GetGetBlobArgs(); get != nil {
		data, ok := s.blobs[string(get.GetBlobId())]
		if !ok {
			data = ours[string(get.GetBlobId())]
		}
		reply.Kind = &agentpb.KvClientMessage_GetBlobResult{GetBlobResult: &agentpb.GetBlobResult{BlobData: data}}
	} else if set := req.GetSetBlobArgs(); set != nil {
		reply.Kind = &agentpb.KvClientMessage_SetBlobResult{SetBlobResult: &agentpb.SetBlobResult{Error: s.set(string(set.GetBlobId()), set.GetBlobData())}}
	}
	return &agentpb.AgentClientMessage{Kind: &agentpb.AgentClientMessage_KvClientMessage{KvClientMessage: reply}}
}

func (s *blobStore) set(id string, data []byte) *agentpb.Error {
	bytes := s.bytes + len(data)
	old, replaces := s.blobs[id]
	if bytes -= len(old); !replaces {
		bytes += len(id)
	}
	if bytes > maxStoredBytes || len(s.blobs) == maxStoredBlobs && !replaces {
		return &agentpb.Error{Message: "the blob store is full"}
	}
	if s.blobs == nil {
		s.blobs = map[string][]byte{}
	}
	s.blobs[id], s.bytes = data, bytes
	return nil
}
