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
        local replies = {{}}
        {body}
        return {{replies, now}}"
    ))
}

/// Takes the three numbers of an addition, then the keys, and then their widths.
static ADD: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "local function sum(a, b)
            if #a < 16 and #b < 16 then return string.format('%.0f', a + b) end
            local low = string.sub(a, -9) + string.sub(b, -9)
            local high = (tonumber(string.sub(a, 1, -10)) or 0) + (tonumber(string.sub(b, 1, -10)) or 0)
            return string.format('%.0f%09.0f', high + math.floor(low / 1e9), low % 1e9)
        end
        local floor, ceiling, least = ARGV[1], ARGV[2], ARGV[3]
        local count, match, format = (#ARGV - 3) / 2, string.match, string.format
        local lowest, highest = tonumber(floor), math.min(tonumber(ceiling), 2 ^ 31 - 1)
        local usual_end = ' ' .. least .. ' 0'
        local function add(found, width)
            local generation, revision, next, skipped, expires = '0', '1', floor, least, '0'
            if found then
                -- Most keys never end, have taken every skip, and have a number that %d prints on any machine.
                local head, value, tail = match(found, '^(%d+ %d+ )(%d+)(.*)')
                value = tail == usual_end and tonumber(value)
                if value and value > 0 and value >= lowest and value + width <= highest then
                    return head .. format('%d', value + width) .. tail
                end
                generation, revision, next, skipped, expires = fields(found)
                if not (next and is_live(next, expires)) or below(skipped, least) then return false end
            end
            next = sum(below(next, floor) and floor or next, width)
            return not below(ceiling, next) and table.concat({generation, revision, next, skipped, expires}, ' ')
        end
        -- One command takes many keys, but no more than Lua's stack holds.
        for first = 1, count, 1024 do
            local last = math.min(first + 1023, count)
            local found, rows, written, names = redis.call('HMGET', KEYS[1], unpack(ARGV, 3 + first, 3 + last)), {}, 0, {}
            for i = first, last do
                local key, old = ARGV[3 + i], found[i - first + 1]
                local row = add(old, ARGV[3 + count + i])
                replies[i] = row
                if row then
                    rows[written + 1], rows[written + 2], written = key, row, written + 2
                    if not old then names[#names + 1], names[#names + 2] = '0', key end
                end
            end
            if #names > 0 then redis.call('ZADD', KEYS[2], unpack(names)) end
            if written > 0 then redis.call('HSET', KEYS[1], unpack(rows)) end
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
            if not found then redis.call('ZADD', KEYS[2], 0, key) end
            if row then redis.call('HSET', KEYS[1], key, row) end
            replies[#replies + 1] = row
        end",
    )
});

/// Takes the rows and the index of each space as keys. For each key it takes the place of its space's rows among
/// those, its name and two rows, where an empty one stands for none. It replies with no rows unless it has swapped.
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    key_script(
        "for i = 1, #ARGV, 4 do
            local space = tonumber(ARGV[i])
            if (redis.call('HGET', KEYS[space], ARGV[i + 1]) or '') ~= ARGV[i + 2] then return {{}, now} end
        end
        for i = 1, #ARGV, 4 do
            local space, key, old, new = tonumber(ARGV[i]), ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
            if new ~= '' then
                if old == '' then redis.call('ZADD', KEYS[space + 1], 0, key) end
                redis.call('HSET', KEYS[space], key, new)
            end
        end
        replies[1] = false",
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
        widths.iter().for_each(|(key, _)| _ = script.arg(key.stored()));
        widths.iter().for_each(|(_, width)| _ = script.arg(width));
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

    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>> {
        let mut script = SWAP.prepare_invoke();
        for (place, (space, swaps)) in (1..).step_by(2).zip(spaces) {
            script.key(&self.rows_and_index(space));
            for (key, expected, new) in *swaps {
                let rows = [expected, new].map(|row| row.map(row_text).unwrap_or_default());
                script.arg(place).arg(key.stored()).arg(&rows);
            }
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
