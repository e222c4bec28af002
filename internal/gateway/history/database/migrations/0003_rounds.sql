-- windlass_runs and windlass_parts have the latest round of each run. The rounds before it move here.

-- +goose Up
CREATE TABLE windlass_rounds (
  uid     TEXT NOT NULL REFERENCES windlass_runs ON DELETE CASCADE,
  round   INTEGER NOT NULL,
  summary BYTEA NOT NULL, -- JSON
  PRIMARY KEY (uid, round)
);
CREATE TABLE windlass_round_parts (
  uid    TEXT NOT NULL REFERENCES windlass_runs ON DELETE CASCADE,
  round  INTEGER NOT NULL,
  number INTEGER NOT NULL,
  data   BYTEA NOT NULL,
  PRIMARY KEY (uid, round, number)
);

-- The runs whose history someone has deleted, and which must not be recorded again.
CREATE TABLE windlass_erased (
  uid       TEXT NOT NULL,
  namespace TEXT NOT NULL,   -- in which the deletion was allowed; it counts only for a run of that namespace
  erased    BIGINT NOT NULL, -- in Unix seconds
  PRIMARY KEY (uid, namespace)
);
