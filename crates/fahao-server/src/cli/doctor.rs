//! `fahao doctor`

use fahao_core::{Error, Result, refuse};
use fahao_node::{Diagnosis, diagnose, diagnose_column};
use fahao_runtime::Host;
use fahao_store::{ColumnName, Finding, Severity};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::output::{cell, print};
use crate::net::Tls;
use crate::settings::Settings;

const RENEWAL: SignedDuration = SignedDuration::from_hours(14 * 24);

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    settings: Settings,
    /// Also check this column of an application's table against --sequence
    #[arg(long, value_name = "TABLE.COLUMN", requires_all = ["sequence", "database"])]
    column: Option<ColumnName>,
    /// The sequence that fills --column
    #[arg(long, value_name = "NAME", requires = "column")]
    sequence: Option<String>,
    /// The database of --column, as a store's URL
    #[arg(long = "in", value_name = "URL", requires = "column")]
    database: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self) -> Result<()> {
        let settings = self.settings.with_file()?;
        let is_exposed = settings.is_exposed().await;
        let mut config = settings.library_config()?;
        if let Some(name) = settings.resp_keys.clone() {
            config.sequences.entry(name).or_insert(r#"{"kind":"strict","keyed":true}"#.parse()?);
        }
        let host = Host::real(tokio::runtime::Handle::current());
        let mut diagnoses = diagnose(host.clone(), config.clone(), is_exposed).await?;
        if let (Some(column), Some(name), Some(url)) = (&self.column, &self.sequence, &self.database) {
            let findings = diagnose_column(host, config, name, &*super::column::open(url)?, column).await?;
            let subject = format!("column {column}, which {name:?} fills");
            diagnoses
                .extend(findings.into_iter().map(|finding| Diagnosis { subject: subject.clone(), finding }));
        }
        let faults = if is_exposed { settings.exposure_faults() } else { Vec::new() };
        let findings = faults.iter().map(refused).chain(check_certificate(&settings));
        diagnoses.extend(findings.map(|finding| Diagnosis { subject: "the listeners".into(), finding }));
        let count =
            |severity| diagnoses.iter().filter(|diagnosis| diagnosis.finding.severity == severity).count();
        let (warnings, dangers) = (count(Severity::Warning), count(Severity::Unsafe));
        if self.json {
            print(format!("{:#}", json!({"safe": dangers == 0, "findings": diagnoses})));
        } else {
            for group in diagnoses.chunk_by(|a, b| a.subject == b.subject) {
                print(&group[0].subject);
                for finding in group.iter().map(|diagnosis| &diagnosis.finding) {
                    print(format!("  {:<8} {}", cell(&json!(finding.severity)), finding.found));
                    if finding.severity != Severity::Ok {
                        print(format!("           risk: {}\n           fix:  {}", finding.risk, finding.fix));
                    }
                }
            }
            if dangers == 0 {
                print(format!(
                    "\nSafe to run, alone or beside the generators that use these stores. Warnings: {warnings}."
                ));
            }
        }
        if dangers > 0 {
            refuse!(
                Conflict,
                "not safe to run: mend what is marked unsafe ({dangers} found, with {warnings} warnings)"
            );
        }
        Ok(())
    }
}

fn refused(error: &Error) -> Finding {
    let (found, fix) = error.message().rsplit_once("; ").unwrap_or((error.message(), "mend this"));
    Finding::new(Severity::Unsafe, found, "the node does not start", fix)
}

fn check_certificate(settings: &Settings) -> Option<Finding> {
    let expiry = match Tls::new(settings.tls_cert.as_deref(), settings.tls_key.as_deref()) {
        Ok(tls) => tls?.expiry(),
        Err(error) => return Some(refused(&error)),
    };
    let (found, fix) = (format!("the certificate expires at {expiry}"), "renew it, and send the node SIGHUP");
    Some(match expiry.duration_since(Timestamp::now()) {
        left if left.is_negative() => Finding::new(Severity::Unsafe, found, "callers refuse the node", fix),
        left if left < RENEWAL => Finding::new(Severity::Warning, found, "callers will refuse the node", fix),
        _ => Finding::ok(found),
    })
}
