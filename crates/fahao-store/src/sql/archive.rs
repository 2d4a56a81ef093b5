//! Walking through all tables, and loading the rows of Leaf's and TinyID's.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::ledger::Row;

use super::driver::{Arg, Fault};
use super::ledgers::{of_series, parse, select_where};
use super::schema::{LEAF_ALLOC, LEDGERS, RECORDS};
use super::tables::{Found, Role};
use super::{Dialect, Sql};
use crate::{Archive, Bump, Counter, Counters, Error, ErrorKind, Result, Section, Table};

/// The columns of TinyID's own tables, after `id`.
const TINY_ID_COLUMNS: &str = "begin_id BIGINT NOT NULL DEFAULT 0, max_id BIGINT NOT NULL DEFAULT 0, \
    step INT DEFAULT 0, delta INT NOT NULL DEFAULT 1, remainder INT NOT NULL DEFAULT 0, version BIGINT NOT NULL DEFAULT 0, \
    UNIQUE (biz_type)";
const TOKEN_COLUMNS: &str = "token VARCHAR(255) NOT NULL DEFAULT '', remark VARCHAR(255) NOT NULL DEFAULT ''";

impl<D: Dialect> Sql<D> {
    /// The table of `role`, which is created if there is none.
    async fn table_to_load(&self, role: Role) -> Result<Arc<Found>> {
        if let Some(found) = self.table(role).await? {
            return Ok(found);
        }
        if role == Role::Leaf {
            self.create_tables(LEAF_ALLOC).await?;
        } else {
            let (types, table) = (self.pool.dialer.types(), role.about().usual_name);
            let columns = if role == Role::TinyId { TINY_ID_COLUMNS } else { TOKEN_COLUMNS };
            // SQLite numbers only the rows of an ordinary table.
            let options = if D::IS_LOCAL { "" } else { types.table_options };
            let definition = format!(
                "CREATE TABLE IF NOT EXISTS {table} (id {} PRIMARY KEY, biz_type {} NOT NULL DEFAULT '', \
                 create_time TIMESTAMP NULL, update_time {}, {columns}){options}",
                D::SERIAL,
                types.tag,
                types.update_time
            );
            match self.attempt(&definition, &[]).await? {
                Ok(_) | Err((Fault::Taken, _)) => {}
                Err((Fault::Denied, _)) => {
                    return Err(Error::bad_table(format!(
                        "the account may not create {table}; have a DBA run this, and grant the account SELECT, INSERT \
                         and UPDATE on it:\n{definition};"
                    )));
                }
                Err((_, error)) => return Err(error),
            }
        }
        self.table(role).await?.ok_or_else(|| Error::unavailable("the new table cannot be read"))
    }

    /// Inserts a row with those of `cells` that the table of `role` has a column for, unless its key is taken.
    async fn insert_cells(&self, role: Role, cells: &[(&str, Arg<'_>)]) -> Result<()> {
        let (table, mut args) = (self.table_to_load(role).await?, Vec::new());
        let (columns, values, obstacle) = table.row(|column| {
            let (_, arg) = cells.iter().find(|(name, _)| *name == column.name)?;
            args.push(*arg);
            Some("?".into())
        });
        let sql = format!("INSERT INTO {} ({columns}) VALUES ({values}){}", table.sql, D::UNLESS_TAKEN);
        match (self.attempt(&sql, &args).await?, obstacle) {
            (Ok(_) | Err((Fault::Taken, _)), _) => Ok(()),
            (Err((Fault::Shape, _)), Some(obstacle)) => {
                Err(Error::bad_table(format!("{obstacle}; give the column a default")))
            }
            (Err((_, error)), _) => Err(error),
        }
    }

    async fn insert_foreign(&self, table: Table, counter: &Counter) -> Result<()> {
        let Counter { name, value, stride, offset, description, .. } = counter;
        let (name, step) = (name.as_str().into(), ("step", counter.step.clamp(1, i32::MAX.into()).into()));
        if table == Table::TinyId {
            let (last, delta) = (("max_id", (value - 1).into()), ("delta", (*stride).into()));
            let cells = [("biz_type", name), last, step, delta, ("remainder", (*offset).into())];
            return self.insert_cells(Role::TinyId, &cells).await;
        }
        let mut cells = vec![("biz_tag", name), ("max_id", (*value).into()), step];
        cells.extend(description.as_deref().map(|description| ("description", description.into())));
        self.insert_cells(Role::Leaf, &cells).await
    }

    /// The `cell` of the first row of `table` whose space is above `bound`.
    pub(super) async fn next_space_in(
        &self,
        table: &str,
        cell: &str,
        bound: String,
    ) -> Result<Option<String>> {
        let sql = format!("SELECT {cell} FROM {table} WHERE space > {bound} ORDER BY space LIMIT 1");
        Ok(self.matching(table, &sql, &[]).await?.rows.first().map(|row| row.text(0)))
    }

    async fn entries_where(&self, space: &str, condition: &str, limit: usize) -> Result<Vec<Row>> {
        let ending = format!("{condition} LIMIT {}", D::limit(limit));
        let reply = self.matching(LEDGERS, &select_where::<D>(&ending), &[]).await?;
        let rows: Option<Vec<Row>> = reply.rows.iter().map(parse).collect();
        rows.ok_or_else(|| Error::bad_row(space, format!("has a damaged row in {LEDGERS}")))
    }
}

#[async_trait]
impl<D: Dialect> Archive for Sql<D> {
    async fn next_space(&self, section: Section, after: &str) -> Result<Option<String>> {
        let space = match section {
            Section::Records => self.next_space_in(RECORDS, "space", D::name_literal(after)).await,
            Section::Keys => D::next_key_space(self, after).await,
            Section::Ledgers => {
                self.next_space_in(LEDGERS, &D::to_hex("space"), D::literal(after.as_bytes())).await
            }
        }?;
        let from_hex = |hex: String| {
            let name = const_hex::decode(&hex).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            name.ok_or_else(|| Error::bad_row(&hex, format!("has a damaged name in {LEDGERS}")))
        };
        if section == Section::Ledgers { space.map(from_hex).transpose() } else { Ok(space) }
    }

    // In two queries, since not every planner finds the index for a comparison of two columns.
    async fn list_entries(&self, space: &str, after: Option<(&[u8], u64)>, limit: usize) -> Result<Vec<Row>> {
        let mut later = format!("space = {}", D::literal(space.as_bytes()));
        if let Some((series, value)) = after {
            let rest = format!("{} AND value > {value} ORDER BY value", of_series::<D>(space, series));
            let rows = self.entries_where(space, &rest, limit).await?;
            if !rows.is_empty() {
                return Ok(rows);
            }
            later += &format!(" AND series > {}", D::literal(series));
        }
        self.entries_where(space, &format!("{later} ORDER BY series, value"), limit).await
    }

    async fn check_reads(&self) -> Result<()> {
        match self.inspect_splitting().await? {
            Some(split) => Err(Error::new(ErrorKind::Unsupported, format!("{}; {}", split.found, split.fix))),
            None => Ok(()),
        }
    }

    fn keeps_foreign_rows(&self) -> bool {
        true
    }

    async fn load_counter(&self, table: Table, counter: &Counter) -> Result<()> {
        let (name, value) = (&counter.name, counter.value.cast_unsigned());
        match self.read(table, name).await? {
            Some(found) if found.name != *name => {
                let message = format!(
                    "the table takes {name:?} for its row {:?}; drop it, and fahao creates one that tells them apart",
                    found.name
                );
                Err(Error::new(ErrorKind::Spelling, message))
            }
            Some(found) if found.value >= counter.value => Ok(()),
            Some(_) => self.bump(table, name, Bump::advance(value)).await.map(drop),
            None if table == Table::Private => {
                self.create(table, name, value, counter.step.try_into().unwrap_or(1)).await
            }
            None => {
                self.insert_foreign(table, counter).await?;
                // Two names that the table takes for one may have been inserted at once.
                match self.read(table, name).await? {
                    Some(_) => self.load_counter(table, counter).await,
                    None => {
                        Err(Error::unavailable(format!("the counter {name:?} exists but cannot be read")))
                    }
                }
            }
        }
    }

    async fn load_tiny_id_tokens(&self, pairs: &[(String, String)]) -> Result<()> {
        let present: BTreeSet<_> = self.read_tokens().await?.into_iter().collect();
        for (token, biz_type) in pairs.iter().filter(|pair| !present.contains(pair)) {
            let cells = [("token", token.as_str().into()), ("biz_type", biz_type.as_str().into())];
            self.insert_cells(Role::TinyIdTokens, &cells).await?;
        }
        Ok(())
    }

    async fn delete_tiny_id_tokens(&self) -> Result<()> {
        let Some(table) = self.table(Role::TinyIdTokens).await? else { return Ok(()) };
        self.attempt(&format!("DELETE FROM {}", table.sql), &[]).await?.map(drop).map_err(|(_, error)| {
            Error::bad_table(format!(
                "{} cannot be emptied: {error}; it takes the right to DELETE",
                table.name
            ))
        })
    }
}
