-- Both SQLite and PostgreSQL run this. A migration that has been released is never edited.

-- +goose Up
CREATE TABLE windlass_runs (
  uid       TEXT PRIMARY KEY,
  namespace TEXT NOT NULL,
  name      TEXT NOT NULL,
  workflow  TEXT NOT NULL,
  phase     TEXT NOT NULL,
  round     INTEGER NOT NULL,
  finished  BIGINT NOT NULL, -- in Unix seconds
  place     TEXT NOT NULL,   -- sorts by the end, then the start, then the UID
  summary   BYTEA NOT NULL   -- JSON
);
CREATE INDEX windlass_runs_everywhere ON windlass_runs (phase, place);
CREATE INDEX windlass_runs_of_namespace ON windlass_runs (namespace, phase, place);
CREATE INDEX windlass_runs_of_workflow ON windlass_runs (namespace, workflow, phase, place);
CREATE INDEX windlass_runs_by_name ON windlass_runs (namespace, name, place);

-- A record is cut into parts, so that none has to fit in memory.
CREATE TABLE windlass_parts (
  uid    TEXT NOT NULL REFERENCES windlass_runs ON DELETE CASCADE,
  number INTEGER NOT NULL,
  data   BYTEA NOT NULL,
  PRIMARY KEY (uid, number)
);
