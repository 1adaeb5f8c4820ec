//! Reads and writes whole keys, for backups.
