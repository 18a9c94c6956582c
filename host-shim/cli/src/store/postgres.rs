//! State in PostgreSQL, which replicas share.

use std::{
    error::Error,
    ops::Range,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, Config, config::SslMode, types::Type};
use tokio_postgres_rustls::MakeRustlsConnect;
use toolgate_runtime::{
    Store, StoreError,
    wit::{Selector, Stored},
};

use super::{Database, FORMAT, newer_format, range};

/// How long one reading of the counter answers for, and so how late another replica's change can bind.
const FRESH_FOR: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(5);
/// The lock lets replicas start together.
const TABLES: &str = r#"
    SELECT pg_advisory_xact_lock(hashtext('toolgate'));
    CREATE TABLE IF NOT EXISTS toolgate_counter (format integer NOT NULL, revision bigint NOT NULL);
    CREATE TABLE IF NOT EXISTS toolgate_records (key text COLLATE "C" PRIMARY KEY, revision bigint NOT NULL, value bytea);
    CREATE INDEX IF NOT EXISTS toolgate_records_by_revision ON toolgate_records (revision);
    INSERT INTO toolgate_counter SELECT 1, 0 WHERE NOT EXISTS (SELECT FROM toolgate_counter);"#;

type Slot = Arc<tokio::sync::Mutex<Option<Client>>>;

pub struct Postgres {
    /// A thread of its own, so that callers may block on it from anywhere.
    runtime: Option<Runtime>,
    config: Config,
    reader: Slot,
    writer: Slot,
    /// The counter or the failure to read it, and when.
    latest: Mutex<Option<(Instant, Result<u64, String>)>>,
}

fn explained(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

async fn connect(config: &Config) -> Result<Client, StoreError> {
    if config.get_ssl_mode() == SslMode::Require {
        let (client, connection) = config.connect(MakeRustlsConnect::new(rustls::ClientConfig::with_platform_verifier()?)).await?;
        tokio::spawn(connection);
        return Ok(client);
    }
    let (client, connection) = config.connect(tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

impl Postgres {
    pub fn open(url: &str) -> Result<Self, StoreError> {
        let runtime = Some(Builder::new_multi_thread().worker_threads(1).thread_name("toolgate-postgres").enable_all().build()?);
        let config = url.parse().map_err(|error| explained(&error))?;
        let store = Self { runtime, config, reader: Slot::default(), writer: Slot::default(), latest: Mutex::default() };
        let format = store.with(&store.writer, |client| {
            Box::pin(async move {
                if !client.query_one("SELECT to_regclass('toolgate_counter') IS NOT NULL", &[]).await?.try_get::<_, bool>(0)? {
                    client.batch_execute(TABLES).await?;
                }
                client.query_one("SELECT format FROM toolgate_counter", &[]).await?.try_get(0)
            })
        })?;
        if format == FORMAT { Ok(store) } else { Err(newer_format(format)) }
    }

    /// Runs `work` once, on a connection that is made anew if the last one failed.
    fn with<T: Send + 'static>(
        &self,
        slot: &Slot,
        work: impl for<'a> FnOnce(&'a mut Client) -> futures::future::BoxFuture<'a, Result<T, tokio_postgres::Error>> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (slot, config, (sender, receiver)) = (slot.clone(), self.config.clone(), mpsc::channel());
        let attempt = async move {
            let mut slot = slot.lock().await;
            let mut client = match slot.take().filter(|client| !client.is_closed()) {
                Some(client) => client,
                None => connect(&config).await?,
            };
            let value = work(&mut client).await?;
            *slot = Some(client);
            Ok::<T, StoreError>(value)
        };
        self.runtime.as_ref().ok_or("it is closed")?.spawn(async move { sender.send(tokio::time::timeout(TIMEOUT, attempt).await) });
        Ok(receiver.recv()?.map_err(|_| "PostgreSQL did not answer within 5 s")?.map_err(|error| explained(&*error))?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Store for Postgres {
    fn revision(&self) -> Result<u64, StoreError> {
        let mut latest = self.latest.lock();
        let (_, revision) = match latest.take().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            Some(fresh) => latest.insert(fresh),
            None => {
                let read = self.with(&self.reader, |client| {
                    Box::pin(async { client.query_typed_one("SELECT revision FROM toolgate_counter", &[]).await?.try_get::<_, i64>(0) })
                });
                latest.insert((Instant::now(), read.map(|revision| revision as u64).map_err(|error| error.to_string())))
            }
        };
        Ok(revision.clone()?)
    }

    fn changes(&self, revision: u64) -> Result<Vec<(String, u64)>, StoreError> {
        if self.revision()? <= revision {
            return Ok(Vec::new());
        }
        self.with(&self.reader, move |client| {
            Box::pin(async move {
                let newer = "SELECT key, revision FROM toolgate_records WHERE revision > $1";
                let rows = client.query_typed(newer, &[(&(revision as i64), Type::INT8)]).await?;
                rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get::<_, i64>(1)? as u64))).collect()
            })
        })
    }

    fn read(&self, selectors: &[Selector]) -> Result<Vec<Stored>, StoreError> {
        let bounds = selectors.iter().map(|selector| match selector {
            Selector::Key(key) => (key.clone(), key.clone()),
            Selector::Prefix(prefix) => (prefix.clone(), range(prefix).end),
        });
        let (starts, ends): (Vec<String>, Vec<String>) = bounds.unzip();
        self.with(&self.reader, move |client| {
            Box::pin(async move {
                let between = "SELECT key, revision, value FROM unnest($1, $2) AS wanted (low, high)
                    JOIN toolgate_records ON key BETWEEN low AND high ORDER BY key";
                let rows = client.query_typed(between, &[(&starts, Type::TEXT_ARRAY), (&ends, Type::TEXT_ARRAY)]).await?;
                rows.iter().map(|row| Ok(Stored { key: row.try_get(0)?, revision: row.try_get::<_, i64>(1)? as u64, value: row.try_get(2)? })).collect()
            })
        })
    }

    fn commit(&self, writes: &[Stored]) -> Result<bool, StoreError> {
        let columns = writes.iter().map(|write| (write.key.clone(), write.revision as i64, write.value.clone()));
        let (keys, revisions, values): (Vec<_>, Vec<_>, Vec<_>) = columns.collect();
        let committed = self.with(&self.writer, move |client| {
            Box::pin(async move {
                let transaction = client.transaction().await?;
                transaction.batch_execute("SET LOCAL idle_in_transaction_session_timeout = '5s'").await?;
                // The counter's row lock makes writers take turns, so revisions become visible in order.
                let next = "UPDATE toolgate_counter SET revision = revision + 1 RETURNING revision";
                let revision: i64 = transaction.query_one(next, &[]).await?.try_get(0)?;
                let stale = "SELECT FROM unnest($1::text[], $2::bigint[]) AS expected (key, revision)
                    LEFT JOIN toolgate_records USING (key) WHERE coalesce(toolgate_records.revision, 0) <> expected.revision";
                if !transaction.query(stale, &[&keys, &revisions]).await?.is_empty() {
                    return Ok(false);
                }
                let upsert = "INSERT INTO toolgate_records SELECT key, $3, value FROM unnest($1::text[], $2::bytea[]) AS new (key, value)
                    ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, value = excluded.value";
                transaction.execute(upsert, &[&keys, &values, &revision]).await?;
                transaction.commit().await.map(|()| true)
            })
        });
        *self.latest.lock() = None;
        committed
    }
}

impl Database for Postgres {
    fn erase(&self, keys: Range<String>) -> Result<(), StoreError> {
        self.with(&self.writer, move |client| {
            Box::pin(async move { client.execute("DELETE FROM toolgate_records WHERE key >= $1 AND key < $2", &[&keys.start, &keys.end]).await.map(drop) })
        })
    }
}
