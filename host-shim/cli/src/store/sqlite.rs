//! State in one SQLite file, which any number of processes may use at once.

use std::{
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, TransactionBehavior, params};
use toolgate_runtime::{
    Store, StoreError,
    wit::{Selector, Stored},
};

use super::{Database, FORMAT, newer_format, range};

const PATIENCE: Duration = Duration::from_secs(20);
const TABLES: &str = "
    CREATE TABLE records (key TEXT PRIMARY KEY NOT NULL, revision INTEGER NOT NULL, value BLOB);
    CREATE INDEX records_by_revision ON records (revision, key);
    CREATE TABLE counter (revision INTEGER NOT NULL);
    INSERT INTO counter VALUES (0);";

/// Verdicts read through their own connection, so that they never wait for a write to reach the disk.
pub struct Sqlite {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
}

fn connect(path: &str) -> Result<Connection, StoreError> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -500;")?;
    Ok(connection)
}

fn format_of(connection: &Connection) -> Result<i32, StoreError> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        format @ 0..=FORMAT => Ok(format),
        format => Err(newer_format(format)),
    }
}

fn stored(row: &Row<'_>) -> rusqlite::Result<Stored> {
    Ok(Stored { key: row.get(0)?, revision: row.get::<_, i64>(1)? as u64, value: row.get(2)? })
}

impl Sqlite {
    pub fn open(path: &str) -> Result<Self, StoreError> {
        // It holds results and arguments. SQLite gives its other files the same permissions.
        #[cfg(unix)]
        let _ = std::os::unix::fs::OpenOptionsExt::mode(&mut std::fs::OpenOptions::new(), 0o600)
            .write(true)
            .create_new(true)
            .open(path);
        let mut writer = connect(path)?;
        if format_of(&writer)? == 0 {
            // SQLite does not wait for others when it changes the journal mode.
            let started = Instant::now();
            while let Err(error) = writer.pragma_update(None, "journal_mode", "WAL") {
                if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > PATIENCE {
                    return Err(error.into());
                }
                thread::sleep(Duration::from_millis(5));
            }
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if format_of(&transaction)? == 0 {
                transaction.execute_batch(TABLES)?;
                transaction.pragma_update(None, "user_version", FORMAT)?;
            }
            transaction.commit()?;
        }
        Ok(Self { reader: Mutex::new(connect(path)?), writer: Mutex::new(writer) })
    }
}

impl Store for Sqlite {
    fn revision(&self) -> Result<u64, StoreError> {
        Ok(self
            .reader
            .lock()
            .prepare_cached("SELECT revision FROM counter")?
            .query_row([], |row| row.get::<_, i64>(0))? as u64)
    }

    fn changes(&self, revision: u64) -> Result<Vec<(String, u64)>, StoreError> {
        let reader = self.reader.lock();
        let mut newer = reader.prepare_cached("SELECT key, revision FROM records WHERE revision > ?")?;
        Ok(newer
            .query_map([revision as i64], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?
            .collect::<Result<_, _>>()?)
    }

    fn read(&self, selectors: &[Selector]) -> Result<Vec<Stored>, StoreError> {
        let (mut reader, mut records) = (self.reader.lock(), Vec::new());
        let snapshot = reader.transaction()?;
        for selector in selectors {
            let Range { start, end } = match selector {
                Selector::Key(key) => key.clone()..key.clone(),
                Selector::Prefix(prefix) => range(prefix),
            };
            let mut between =
                snapshot.prepare_cached("SELECT key, revision, value FROM records WHERE key BETWEEN ? AND ?")?;
            records.extend(between.query_map([start, end], stored)?.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(records)
    }

    fn commit(&self, writes: &[Stored]) -> Result<bool, StoreError> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let revision: i64 =
            transaction
                .query_row("UPDATE counter SET revision = revision + 1 RETURNING revision", [], |row| row.get(0))?;
        for write in writes {
            let current = transaction
                .prepare_cached("SELECT revision FROM records WHERE key = ?")?
                .query_row([&write.key], |row| row.get(0));
            if current.optional()?.unwrap_or(0_i64) as u64 != write.revision {
                return Ok(false);
            }
            transaction.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?)")?.execute(params![
                write.key,
                revision,
                write.value
            ])?;
        }
        transaction.commit()?;
        Ok(true)
    }
}

impl Database for Sqlite {
    fn erase(&self, keys: Range<String>) -> Result<(), StoreError> {
        self.writer.lock().execute("DELETE FROM records WHERE key >= ? AND key < ?", [keys.start, keys.end])?;
        Ok(())
    }
}
