//! Finding and reading a column of an application's table.

use super::driver::Row;
use super::tables::quoted;
use super::{Dialect, Sql};
use crate::{Column, ColumnName, Error, Result, Stripe};

/// A column, as the database spells it.
pub(super) struct Place {
    pub schema: String,
    pub table: String,
    pub column: String,
}

impl Place {
    pub fn table_sql<D: Dialect>(&self) -> String {
        format!("{}.{}", quoted::<D>(&self.schema), quoted::<D>(&self.table))
    }
}

/// The largest number that a column of the type `declared` holds, if it holds integers.
fn largest(declared: &str) -> Option<u64> {
    let declared = declared.to_ascii_lowercase();
    let mut words = declared.split([' ', '(', ',', ')']);
    let bits = match words.next()? {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" | "integer" => 32,
        "bigint" => 64,
        "decimal" | "numeric" => {
            let mut sizes = words.map_while(|word| word.parse::<u32>().ok());
            let digits = sizes.next().map(|precision| precision.saturating_sub(sizes.next().unwrap_or(0)));
            return Some(digits.and_then(|digits| 10u64.checked_pow(digits)).map_or(u64::MAX, |end| end - 1));
        }
        _ => return None,
    };
    Some(u64::MAX >> (64 - bits + u32::from(!declared.contains("unsigned"))))
}

impl<D: Dialect> Sql<D> {
    pub(super) async fn read_column(&self, name: &ColumnName, stripe: Stripe) -> Result<Column> {
        let (place, declared) = self.find_column(name).await?;
        let largest = largest(&declared).ok_or_else(|| {
            Error::bad_table(format!("{name} is of the type {declared}; name a column of integers"))
        })?;
        let (table, column, Stripe { stride, offset }) =
            (place.table_sql::<D>(), quoted::<D>(&place.column), stripe);
        let sql = format!(
            "SELECT CONCAT({column}, '') FROM {table} WHERE {column} >= 0 AND {column} % {stride} = {offset} \
             ORDER BY {table}.{column} DESC LIMIT 1"
        );
        let too_high = || {
            Error::bad_table(format!(
                "{name} has a value that is no integer of 63 bits, so no ID is above it"
            ))
        };
        let highest = self.run(&sql, &[]).await?.rows.first().map(|row| row.number(0).ok_or_else(too_high));
        let highest = highest.transpose()?.map(i64::unsigned_abs);
        Ok(Column { largest, highest, own: D::own_counter(self, &place, stripe).await? })
    }

    /// The column with its type. Of several that differ only in case, it is the one that is spelled just so.
    async fn find_column(&self, name: &ColumnName) -> Result<(Place, String)> {
        let asked = [name.schema.as_deref().unwrap_or_default(), &name.table, &name.column];
        let found = self.run(D::FIND_COLUMN, &asked.map(Into::into)).await?.rows;
        let is_exact = |row: &&Row| {
            let is_in_schema = name.schema.as_ref().is_none_or(|schema| row.text(0) == *schema);
            is_in_schema && row.text(1) == name.table && row.text(2) == name.column
        };
        match (&Vec::from_iter(found.iter().filter(is_exact))[..], &found[..]) {
            (&[row], _) | (_, [row]) => {
                Ok((Place { schema: row.text(0), table: row.text(1), column: row.text(2) }, row.text(3)))
            }
            (_, []) => Err(Error::bad_table(format!(
                "the account sees no column {name}; check the name and the database, or grant SELECT on the table"
            ))),
            _ => Err(Error::bad_table(format!(
                "several columns are named like {name}; spell it exactly, with its schema"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_type_says_how_much_it_holds() {
        for (declared, largest) in [
            ("tinyint(3) unsigned", Some(255)),
            ("smallint", Some(32_767)),
            ("mediumint(9)", Some(8_388_607)),
            ("integer", Some(2_147_483_647)),
            ("int unsigned zerofill", Some(4_294_967_295)),
            ("bigint", Some(u64::MAX / 2)),
            ("decimal(6,2)", Some(9999)),
            ("numeric(20,0)", Some(u64::MAX)),
            ("numeric", Some(u64::MAX)),
            ("varchar(20)", None),
        ] {
            assert_eq!(super::largest(declared), largest, "{declared}");
        }
    }
}
