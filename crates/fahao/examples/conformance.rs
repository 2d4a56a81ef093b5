//! The Rust client's driver for the suite in `clients/conformance`, whose README has the protocol.

use std::time::Duration;

use fahao::{ClientConfig, Entry, Fahao, block_on};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome<()> {
    let mut client = None;
    for line in std::io::stdin().lines() {
        match block_on(obey(&mut client, &line?.split('\t').collect::<Vec<_>>())) {
            Ok(ids) => println!("ok\t{}", ids.join("\t")),
            Err(error) => {
                let error = error.downcast::<fahao::Error>()?;
                println!("error\t{}\t{error}", error.code());
            }
        }
    }
    Ok(())
}

async fn obey(client: &mut Option<Fahao>, words: &[&str]) -> Outcome<Vec<String>> {
    match (words, &client) {
        (&["open", servers, token, ca_file, timeout_ms, step], _) => {
            let mut config = ClientConfig::new(servers);
            config.token = given(token).map(Into::into);
            config.ca_file = given(ca_file).map(Into::into);
            config.timeout = Duration::from_millis(timeout_ms.parse()?);
            config.step = step.parse()?;
            *client = Some(Fahao::connect_with(config).await?);
        }
        (&["double", sharded, bits], _) => {
            let double = client.insert(fahao::testing::in_memory()?);
            double.create(sharded, &format!(r#"{{"shard_bits":{bits}}}"#).parse()?).await?;
        }
        (["drop"], Some(client)) => client.drop_held()?,
        (["close"], Some(client)) => client.close().await,
        (&[call @ ("assign" | "find" | "void"), name, reference, key, reason, date, label], Some(client)) => {
            let ledger = client.ledger(name).await?;
            let ledger = given(key).map_or(ledger.clone(), |key| ledger.with_key(key));
            let ledger = given(date).map_or(ledger.clone(), |date| ledger.with_date(date));
            let ledger = given(label).map_or(ledger.clone(), |label| ledger.with_label(label));
            let entry = match call {
                "assign" => Some(ledger.assign(reference).await?),
                "find" => ledger.find(reference).await?,
                _ => Some(ledger.void(reference, reason).await?),
            };
            return entry.map_or(Ok(Vec::new()), fields);
        }
        (&[call, name, count, key, shard], Some(client)) => {
            let mut sequence = client.sequence(name).await?;
            if let Some(key) = given(key) {
                sequence = sequence.with_key(key);
            }
            if let Some(shard) = given(shard) {
                sequence = sequence.with_shard(shard.parse()?);
            }
            return Ok(match call {
                "id" => vec![sequence.next().await?.to_string()],
                "ids" => sequence.next_batch(count.parse()?).await?.iter().map(u64::to_string).collect(),
                _ => vec![sequence.next_text().await?],
            });
        }
        _ => return Err(format!("cannot obey {words:?}").into()),
    }
    Ok(Vec::new())
}

fn fields(entry: Entry) -> Outcome<Vec<String>> {
    Ok(vec![
        entry.id,
        entry.number.to_string(),
        format!("{:?}", entry.state).to_lowercase(),
        entry.date.unwrap_or_default(),
        entry.time.parse::<jiff::Timestamp>()?.as_second().to_string(),
        entry.reason.unwrap_or_default(),
    ])
}

fn given(word: &str) -> Option<&str> {
    Some(word).filter(|word| !word.is_empty())
}
