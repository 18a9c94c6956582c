//! The part of the store that a component may use. The component may be someone else's.

use std::sync::Arc;

use toolgate_runtime::{
    Store, StoreError,
    wit::{Selector, Stored},
};

use super::{Database, HOST_PREFIX};

pub struct Fenced {
    pub database: Arc<dyn Database>,
    /// A token's scope. Its component writes only keys of the form `KIND/SCOPE` and `KIND/SCOPE#CONVERSATION`,
    /// and besides those reads only what holds for everyone.
    pub scope: Option<String>,
}

impl Fenced {
    fn may_write(&self, key: &str) -> bool {
        let owner = key.split_once('/').and_then(|(_, session)| session.split('#').next());
        !key.starts_with(HOST_PREFIX) && self.scope.as_deref().is_none_or(|scope| owner == Some(scope))
    }

    fn may_read(&self, key: &str) -> bool {
        self.may_write(key) || key == "global" || key.starts_with("definitions/")
    }
}

impl Store for Fenced {
    fn revision(&self) -> Result<u64, StoreError> {
        self.database.revision()
    }

    /// The runtime shows the component only the keys that it could read.
    fn changes(&self, revision: u64) -> Result<Vec<(String, u64)>, StoreError> {
        self.database.changes(revision)
    }

    fn read(&self, selectors: &[Selector]) -> Result<Vec<Stored>, StoreError> {
        let mut records = self.database.read(selectors)?;
        records.retain(|stored| self.may_read(&stored.key));
        Ok(records)
    }

    fn commit(&self, writes: &[Stored]) -> Result<bool, StoreError> {
        match writes.iter().find(|write| !self.may_write(&write.key)) {
            Some(write) => Err(format!("this session may not change the record {}", write.key).into()),
            None => self.database.commit(writes),
        }
    }
}
