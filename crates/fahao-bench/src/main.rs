//! Measures fahao beside its peers, and prints Markdown tables. `scripts/bench` runs it.
//!
//! Every comparison is the median of the ratios of interleaved runs, because a shared machine's
//! speed drifts by more than the differences measured.

mod bare;
mod bulk;
mod floods;
mod growth;
mod in_process;
mod keys;
mod ledgers;
mod load;
mod machine;
mod network;
mod recovery;
mod report;
mod strict;
mod transfers;

use fahao_testkit::Launch;

use crate::report::Report;

type Section = fn(&Launch, &mut Report);

const SECTIONS: [(&str, Section); 23] = [
    ("library", in_process::library),
    ("http", network::http),
    ("access", network::access),
    ("floods", floods::run),
    ("resp", network::resp),
    ("bare", network::beside_bare),
    ("tail", network::tail),
    ("bulk", bulk::run),
    ("footprint", network::footprint),
    ("strict", strict::run),
    ("durable", strict::beside_redis),
    ("keys", keys::beside_redis),
    ("sql-keys", keys::on_sql_servers),
    ("key-memory", keys::memory_and_restart),
    ("many-keys", keys::growth),
    ("ledgers", ledgers::speed),
    ("long-ledger", ledgers::growth),
    ("released", recovery::beside_release),
    ("witness", recovery::witness),
    ("opening", recovery::opening),
    ("transfers", transfers::run),
    ("growth", growth::load),
    ("catalog", growth::catalog),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [bare::SERVE, kind, port] = Vec::from_iter(args.iter().map(String::as_str))[..] {
        return bare::serve(kind, port);
    }
    let names = SECTIONS.map(|(name, _)| name);
    let Some((binary, chosen)) =
        args.split_first().filter(|(_, chosen)| chosen.iter().all(|name| names.contains(&name.as_str())))
    else {
        eprintln!("usage: fahao-bench FAHAO_BINARY [{}]...", names.join("|"));
        std::process::exit(2);
    };
    rlimit::increase_nofile_limit(32_768).expect("the limit on open files");
    let (launch, mut report) = (Launch::new(binary), Report::default());
    for (name, section) in SECTIONS
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
    {
        eprintln!("measuring: {name}");
        machine::pin(&[0, 1]);
        section(&launch, &mut report);
    }
    print!("{}", report.tables());
}
