//! Text for people. All of it passes through [`clean`], so a server cannot steer the terminal.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use comfy_table::{Attribute, Cell, CellAlignment, Color, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;

use crate::api::report::{CopyState, Finding, FindingKind, Health, ProgressState, SecretState};
use crate::policy::converge::DriftKind;

/// How a line or a cell stands out on a terminal. Each kind of state converts to one.

#[derive(Clone, Copy, PartialEq)]
pub enum Emphasis {
    Plain,
    Strong,
    Good,
    Warning,
    Bad,
}

impl From<Health> for Emphasis {
    fn from(health: Health) -> Self {
        match health {
            Health::Healthy => Self::Good,
            Health::Down => Self::Bad,
            Health::Slow | Health::Degraded | Health::Returning | Health::Unknown => Self::Warning,
        }
    }
}

impl From<CopyState> for Emphasis {
    fn from(state: CopyState) -> Self {
        match state {
            CopyState::Ready => Self::Good,
            CopyState::Cold => Self::Plain,
            CopyState::Unreachable | CopyState::Conflict | CopyState::Ejected => Self::Bad,
            _ => Self::Warning,
        }
    }
}

impl From<SecretState> for Emphasis {
    fn from(state: SecretState) -> Self {
        match state {
            SecretState::Current | SecretState::Own => Self::Good,
            SecretState::Present | SecretState::Unlisted => Self::Plain,
            SecretState::Unreachable => Self::Bad,
            SecretState::Old | SecretState::Unfinished | SecretState::Removing => Self::Warning,
        }
    }
}

impl From<ProgressState> for Emphasis {
    fn from(state: ProgressState) -> Self {
        match state {
            ProgressState::Done | ProgressState::Running | ProgressState::Canary => Self::Good,
            ProgressState::Withdrawn | ProgressState::Stuck => Self::Bad,
            ProgressState::Starting
            | ProgressState::Unknown
            | ProgressState::Holding
            | ProgressState::Idle => Self::Warning,
        }
    }
}

impl From<FindingKind> for Emphasis {
    fn from(kind: FindingKind) -> Self {
        match kind {
            FindingKind::Create | FindingKind::Restore | FindingKind::Record => Self::Good,
            FindingKind::Copy | FindingKind::Revision => Self::Plain,
            FindingKind::Strand
            | FindingKind::Prune
            | FindingKind::Refuse
            | FindingKind::Drift(DriftKind::Conflict | DriftKind::WriteFailed | DriftKind::Lost) => {
                Self::Bad
            }
            _ => Self::Warning,
        }
    }
}

/// Gathers a command's output.
pub struct TextOutput {
    text: String,
    has_colour: bool,
}

impl TextOutput {
    pub fn new() -> Self {
        let declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
        Self { text: String::new(), has_colour: io::stdout().is_terminal() && !declined }
    }

    pub fn line(&mut self, emphasis: Emphasis, text: impl Display) {
        let style = match emphasis {
            _ if !self.has_colour => Style::new(),
            Emphasis::Plain => Style::new(),
            Emphasis::Strong => Style::new().bold(),
            Emphasis::Good => AnsiColor::Green.on_default(),
            Emphasis::Warning => AnsiColor::Yellow.on_default(),
            Emphasis::Bad => AnsiColor::Red.on_default().bold(),
        };
        self.text += &format!("{style}{}{style:#}\n", clean(&text.to_string()));
    }

    /// One empty line, but none at the top.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Leaves out each column in which every row is empty.
    pub fn table<const N: usize>(&mut self, headings: [&str; N], mut rows: Vec<[TableCell; N]>) {
        let is_shown: [bool; N] =
            std::array::from_fn(|column| rows.iter().any(|row| !row[column].text.is_empty()));
        let Some(first) = rows.first() else { return };
        let headings: [TableCell; N] = std::array::from_fn(|column| TableCell {
            is_number: first[column].is_number,
            ..TableCell::emphasized(Emphasis::Strong, headings[column])
        });
        if headings.iter().any(|heading| !heading.text.is_empty()) {
            rows.insert(0, headings);
        }

        let mut table = Table::new();
        table.load_style(presets::NOTHING).style_text_only();
        for row in rows {
            let shown = row.into_iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
            table.add_row(shown.map(|(cell, _)| cell.into_cell(self.has_colour)));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        self.gap();
        self.text += &(table.trim_fmt() + "\n");
    }

    pub fn findings<'a>(&mut self, heading: &str, findings: impl IntoIterator<Item = &'a Finding>) {
        let row = |finding: &Finding| {
            [
                TableCell::state(finding.kind),
                TableCell::text(format!("{}.{}", finding.function, finding.namespace)),
                TableCell::text(finding.revision.as_deref().unwrap_or_default()),
                TableCell::text(finding.backend.as_deref().unwrap_or_default()),
                TableCell::text(finding.detail_and_next_step()),
            ]
        };
        let rows = findings.into_iter().map(row).collect();
        self.table([heading, "NAME", "REVISION", "BACKEND", "DETAIL"], rows);
    }

    pub fn print(self) -> io::Result<()> {
        // A gap at the very end is left out.
        let has_final_gap = self.text.ends_with("\n\n");
        print(if has_final_gap { &self.text[..self.text.len() - 1] } else { &self.text })
    }

    /// Prints to standard error, for text that goes with JSON and must stay out of it.
    pub fn print_aside(self) -> io::Result<()> {
        io::stderr().write_all(self.text.as_bytes())
    }
}

/// One cell of a table.
pub struct TableCell {
    text: String,
    emphasis: Emphasis,
    is_number: bool,
}

impl TableCell {
    pub fn text(text: impl Display) -> Self {
        Self::emphasized(Emphasis::Plain, text)
    }

    pub fn emphasized(emphasis: Emphasis, text: impl Display) -> Self {
        Self { text: clean(&text.to_string()), emphasis, is_number: false }
    }

    pub fn state(state: impl Display + Copy + Into<Emphasis>) -> Self {
        Self::emphasized(state.into(), state)
    }

    pub fn number(number: impl Display) -> Self {
        Self { is_number: true, ..Self::text(number) }
    }

    fn into_cell(self, has_colour: bool) -> Cell {
        let side = if self.is_number { CellAlignment::Right } else { CellAlignment::Left };
        let cell = Cell::new(if self.text.is_empty() { "-" } else { &self.text });
        let cell = cell.set_alignment(side);
        match self.emphasis {
            _ if !has_colour => cell,
            Emphasis::Plain => cell,
            Emphasis::Strong => cell.add_attribute(Attribute::Bold),
            Emphasis::Good => cell.fg(Color::DarkGreen),
            Emphasis::Warning => cell.fg(Color::DarkYellow),
            Emphasis::Bad => cell.fg(Color::DarkRed).add_attribute(Attribute::Bold),
        }
    }
}

pub fn print_json(report: &impl Serialize) -> io::Result<()> {
    print_json_text(&serde_json::to_string_pretty(report)?)
}

pub fn print_json_text(json: &str) -> io::Result<()> {
    let mut text = String::with_capacity(json.len() + 1);
    // JSON needs only ASCII's control characters escaped, and a terminal obeys others too.
    for letter in json.trim_end().chars() {
        if letter != '\n' && steers_terminal(letter) {
            text += &format!("\\u{:04x}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    print(&(text + "\n"))
}

fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Makes `text` one line, without control characters.
pub fn clean(text: &str) -> String {
    let lines = text.lines().map(|line| line.replace('\t', " ").replace(steers_terminal, ""));
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("; ")
}

fn steers_terminal(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Shows a spinner on standard error, if that is a terminal, until the spinner is dropped.
pub fn spinner(message: String) -> ProgressBar {
    let spinner =
        ProgressBar::new_spinner().with_message(message).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Like [`spinner`], for work that has this many steps.
pub fn progress_bar(what: &'static str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}, {eta} left");
    let bar =
        ProgressBar::new(steps as u64).with_message(what).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 10.0).round() / 10.0)
}

pub fn ago(then: Timestamp, now_ms: i64) -> String {
    match now_ms.saturating_sub(then.as_millisecond()).max(0) / 1000 {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}
