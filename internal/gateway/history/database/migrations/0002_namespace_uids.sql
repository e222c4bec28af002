-- A record belongs to one namespace, and not to every namespace of that name.
-- The gateway gives the existing records to their namespaces when it opens the database.

-- +goose Up
ALTER TABLE windlass_runs ADD COLUMN namespace_uid TEXT NOT NULL DEFAULT 'unknown';
DROP INDEX windlass_runs_of_namespace;
DROP INDEX windlass_runs_of_workflow;
DROP INDEX windlass_runs_by_name;
CREATE INDEX windlass_runs_of_namespace ON windlass_runs (namespace, namespace_uid, phase, place);
CREATE INDEX windlass_runs_of_workflow ON windlass_runs (namespace, namespace_uid, workflow, phase, place);
CREATE INDEX windlass_runs_by_name ON windlass_runs (namespace, namespace_uid, name, place);
