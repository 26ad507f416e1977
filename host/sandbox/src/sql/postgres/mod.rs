//! PostgreSQL. Each statement runs inside a read-only transaction that is always rolled back.
//!
//! A pooler such as PgBouncer lends a server's session for one transaction, and then to somebody
//! else. So nothing here may outlast the transaction: no setting, and no prepared statement.

mod address;
mod forbidden;
mod link;
mod password;
mod role;
mod rows;
mod settings;
mod statement;
mod tls;
mod values;

use anyhow::{Result, anyhow};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;

pub(super) use self::address::Address;
use self::link::Link;
pub(super) use self::rows::Rows;
use super::{Collector, ONE_STATEMENT, READ_ONLY, Sink, too_slow};
use crate::Limits;
use crate::bindings::sql::{Table, Value};

pub(crate) struct Connection {
    address: Box<Address>,
    /// `None` if the last statement could not give it back.
    link: Option<Link>,
}

impl Connection {
    pub(super) async fn open(address: &Address, limits: &Limits) -> Result<Self> {
        let link = connect(address, limits).await?;
        Ok(Self { address: Box::new(address.clone()), link: Some(link) })
    }

    pub(super) async fn query(
        &mut self,
        statement: &str,
        params: &[Value],
        limits: &Limits,
    ) -> Result<Table> {
        let collect = async {
            let mut rows = self.rows(statement, params, limits).await?;
            let mut result = Collector::new(rows.columns(), limits);
            while let Some(row) = rows.next().await?
                && result.push(row.into_iter().map(Ok))?
            {}
            self.link = rows.finish().await;
            Ok(result.table)
        };
        timeout(limits.query_time, collect).await.map_err(|_| too_slow(limits))?
    }

    /// Starts a statement whose rows are taken one at a time: up to one more than the limit, which
    /// shows that there are more. The time limit holds for each wait for the server.
    pub(super) async fn rows(
        &mut self,
        statement: &str,
        params: &[Value],
        limits: &Limits,
    ) -> Result<Rows> {
        forbidden::check(statement)?;
        let link = match self.link.take() {
            Some(link) => link,
            None => connect(&self.address, limits).await?,
        };
        Rows::start(link, self.address.time_zone.as_deref(), statement, params, limits).await
    }
}

async fn connect(address: &Address, limits: &Limits) -> Result<Link> {
    let connect = async {
        let link = Link::open(address).await?;
        role::check(&link.client).await?;
        Ok(link)
    };
    let time = address.connect_time.map_or(limits.query_time, |own| own.min(limits.query_time));
    timeout(time, connect).await.map_err(|_| anyhow!("its server does not answer"))?
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(said) = error.as_db_error() else { return error.into() };
    match said.hint() {
        _ if *said.code() == SqlState::READ_ONLY_SQL_TRANSACTION => anyhow!(READ_ONLY),
        _ if said.message().contains("multiple commands") => anyhow!(ONE_STATEMENT),
        Some(hint) => anyhow!("{}. {hint}", said.message()),
        None => anyhow!("{}", said.message()),
    }
}
