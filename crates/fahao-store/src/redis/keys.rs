//! Keys: per space, a hash of their rows as text and a sorted set of their names.
//!
//! Redis's own expiry is not used, since a key's generation must outlast it.

use std::sync::LazyLock;

use async_trait::async_trait;
use redis::{Script, ScriptInvocation, cmd};

use super::Redis;
use super::stamps::stamped_script;
use crate::keys::parse_row;
use crate::{Addition, KeyName, KeyRow, KeySwap, Keys, Overwrite, Result, Rows, Stamped, Sweep};

/// A script on the rows in `KEYS[1]` and their index in `KEYS[2]`, which Alibaba's proxy allows no other name.
///
/// Lua's numbers are doubles, so values stay text. Before version 5, a write after TIME must be asked for.
fn key_script(body: &str) -> Script {
    stamped_script(&format!(
        "if redis.replicate_commands then redis.replicate_commands() end
        local time = redis.call('TIME')
        local now = time[1] * 1000 + math.floor(time[2] / 1000)
        local function below(a, b) return #a < #b or (#a == #b and a < b) end
        local function fields(row) return string.match(row, '^(%d+) (%d+) (%d+) (%d+) (%d+)$') end
        local function is_live(next, expires) return next ~= '0' and (expires == '0' or tonumber(expires) > now) end
        local function put(key, row, found)
            if not found then redis.call('ZADD', KEYS[2], 0, key) end
            redis.call('HSET', KEYS[1], key, row)
            return row
        end
        local replies = {{}}
        {body}
        return {{replies, now}}"
    ))
}

static ADD: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "local function sum(a, b)
            if #a < 16 and #b < 16 then return string.format('%.0f', a + b) end
            local low = string.sub(a, -9) + string.sub(b, -9)
            local high = (tonumber(string.sub(a, 1, -10)) or 0) + (tonumber(string.sub(b, 1, -10)) or 0)
            return string.format('%.0f%09.0f', high + math.floor(low / 1e9), low % 1e9)
        end
        local floor, ceiling, least = ARGV[1], ARGV[2], ARGV[3]
        for i = 4, #ARGV, 2 do
            local key, width, reply = ARGV[i], ARGV[i + 1], false
            local found = redis.call('HGET', KEYS[1], key)
            local generation, revision, next, skipped, expires = '0', '1', floor, least, '0'
            if found then generation, revision, next, skipped, expires = fields(found) end
            if not found or (next and is_live(next, expires) and not below(skipped, least)) then
                next = sum(below(next, floor) and floor or next, width)
                if not below(ceiling, next) then
                    reply = put(key, generation .. ' ' .. revision .. ' ' .. next .. ' ' .. skipped .. ' ' .. expires, found)
                end
            end
            replies[#replies + 1] = reply
        end",
    )
});

static READ: LazyLock<Script> = LazyLock::new(|| {
    key_script("for i, key in ipairs(ARGV) do replies[i] = redis.call('HGET', KEYS[1], key) end")
});

static WRITE: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "for i = 2, #ARGV, 2 do
            local key, row = ARGV[i], ARGV[i + 1]
            local found = redis.call('HGET', KEYS[1], key)
            local old_generation, old_revision, old_next, _, old_expires = fields(found or '')
            if old_next then
                local generation, revision, next, skipped, expires = fields(row)
                local is_same, ahead = generation == old_generation, revision - old_revision
                local applies = ahead > 0 or (ahead == 0 and is_same)
                if ARGV[1] == 'next' then
                    applies = ahead == 1 and (is_same or next == '0' or not is_live(old_next, old_expires))
                end
                if is_same and below(next, old_next) then next = old_next end
                row = applies and table.concat({generation, revision, next, skipped, expires}, ' ')
            end
            replies[#replies + 1] = row and put(key, row, found)
        end",
    )
});

/// Takes each key with two rows, where an empty one stands for none. It replies with no rows unless it has swapped.
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "for i = 1, #ARGV, 3 do
            if (redis.call('HGET', KEYS[1], ARGV[i]) or '') ~= ARGV[i + 1] then return {{}, now} end
        end
        for i = 1, #ARGV, 3 do
            replies[#replies + 1] = ARGV[i + 2] ~= '' and put(ARGV[i], ARGV[i + 2], ARGV[i + 1] ~= '')
        end",
    )
});

static SWEEP: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "for i = 3, #ARGV do
            local _, _, next, _, expires = fields(redis.call('HGET', KEYS[1], ARGV[i]) or '')
            if next and ((expires ~= '0' and tonumber(expires) < tonumber(ARGV[1])) or below(next, ARGV[2])) then
                redis.call('HDEL', KEYS[1], ARGV[i])
                redis.call('ZREM', KEYS[2], ARGV[i])
            end
        end",
    )
});

/// What a [`key_script`] replies.
type Replies = ((Vec<Option<String>>, i64), Option<String>);

fn row_text(KeyRow { generation, revision, next, skipped, expires_ms }: KeyRow) -> String {
    format!("{generation} {revision} {next} {skipped} {expires_ms}")
}

impl Redis {
    fn parse(&self, replies: Replies) -> Result<Stamped<(Rows, i64)>> {
        let Stamped { value: (rows, now_ms), stamp } = self.stamped(replies);
        let rows = rows.iter().map(|row| row.as_deref().map(parse_row).transpose()).collect::<Result<_>>()?;
        Ok(Stamped { value: (rows, now_ms), stamp })
    }

    fn rows_and_index(&self, space: &str) -> [String; 2] {
        [self.key(&format!("keyed:{space}")), self.key(&format!("keyed-names:{space}"))]
    }

    async fn change_keys(&self, script: &ScriptInvocation<'_>) -> Result<Stamped<Rows>> {
        let Stamped { value: (rows, _), stamp } = self.parse(self.write(script).await?)?;
        Ok(Stamped { value: rows, stamp })
    }
}

#[async_trait]
impl Keys for Redis {
    async fn create_keys(&self) -> Result<()> {
        Ok(())
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        let mut script = ADD.key(&self.rows_and_index(space));
        script.arg(&[addition.floor, addition.ceiling, addition.skipped]);
        for (key, width) in widths {
            script.arg(key.stored()).arg(width);
        }
        self.change_keys(&script).await
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        let mut script = READ.key(&self.rows_and_index(space));
        for key in keys {
            script.arg(key.stored());
        }
        self.parse(self.invoke(&script, 0).await?)
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        let mut script = WRITE.key(&self.rows_and_index(space));
        script.arg(if overwrite == Overwrite::Next { "next" } else { "later" });
        for (key, row) in rows {
            script.arg(key.stored()).arg(row_text(*row));
        }
        self.change_keys(&script).await
    }

    async fn swap_keys(&self, space: &str, swaps: &[KeySwap<'_>]) -> Result<Stamped<bool>> {
        let mut script = SWAP.key(&self.rows_and_index(space));
        for (key, expected, new) in swaps {
            script.arg(key.stored()).arg(&[expected, new].map(|row| row.map(row_text).unwrap_or_default()));
        }
        let Stamped { value: rows, stamp } = self.change_keys(&script).await?;
        Ok(Stamped { value: !rows.is_empty(), stamp })
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        let [rows, index] = self.rows_and_index(space);
        let (mut listed, mut from) = (Vec::new(), [b"(", after.stored()].concat());
        // A key that is swept between the two commands would make a short page, which reads as the last.
        while listed.len() < limit {
            let mut page = cmd("ZRANGEBYLEX");
            page.arg(&index).arg(&from).arg("+").arg("LIMIT").arg(0).arg(limit - listed.len());
            let keys: Vec<Vec<u8>> = self.query(&page).await?;
            let Some(last) = keys.last() else { break };
            from = [b"(", &last[..]].concat();
            let found: Vec<Option<String>> = self.query(cmd("HMGET").arg(&rows).arg(&keys)).await?;
            for (key, row) in keys.iter().zip(found).filter_map(|(key, row)| Some((key, row?))) {
                listed.push((KeyName::from_stored(key), parse_row(&row)?));
            }
        }
        Ok(listed)
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        let mut script = SWEEP.key(&self.rows_and_index(space));
        script.arg(sweep.ended_before_ms).arg(sweep.below);
        for key in keys {
            script.arg(key.stored());
        }
        self.change_keys(&script).await.map(drop)
    }
}
