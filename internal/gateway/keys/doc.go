// Package keys builds and parses the keys under which the gateway stores files. The gateway's other packages use it,
// and so do clients that need to name a log.
//
// Each class of file has one form of key:
//
//	Blob           NAMESPACE/KIND/NAME/UID/WRITER/RANDOM
//	Log            NAMESPACE/KIND/NAME/UID/logs/POD/CONTAINER.log
//	Checkpoint     NAMESPACE/KIND/NAME/UID/checkpoints/HASH
//	Hold           NAMESPACE/KIND/NAME/UID/holds/DIGEST
//	AbsenceMarker  NAMESPACE/KIND/NAME/UID/absent
//	Retained       NAMESPACE/retained/NAME/UID/WRITER/RANDOM
//	CacheEntry     NAMESPACE/cache/HASH
//
// KIND/NAME/UID is the file's owner. WRITER is the UID of the pod that uploaded the file, or "manager". A file whose
// key has any other form does not belong to the gateway, which never serves, lists or deletes it.
//
// Clients see only keys. On the volume or in a bucket, a file is stored at a path, which is its key with the
// namespace's UID inserted. See Path.
package keys
