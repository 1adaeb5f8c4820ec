//! Tables: CSV, TSV, and the aligned columns that terminals and data frames print.
//!
//! The header is the first line that names a visitor and a time under some separator. What is above it is a title.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::cells::{Alignment, Cells, Separator, join_times};
use super::columns::{Columns, value};
use super::text::{first_line, sample};
use super::{Hints, Line, Problem, Reader, Reading, unfinished, unreadable};
use crate::domain::calendar::Zone;
use crate::ingest::event::Value;

const TITLE_LINES: usize = 50;
const LONGEST_HEADER: usize = 64 * 1024;
/// What rules and frames are drawn with.
const RULES: &str = "-=+|:`~ \t─━═│┌┐└┘├┤┬┴┼╭╮╰╯";
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "subtotal", "sum", "合计", "总计", "gesamt"];

struct Table<'a> {
    separator: Separator,
    names: Vec<String>,
    alignment: Option<Alignment>,
    columns: Columns<'a>,
    /// Each row starts with a number or name that the header has no name for, as R and pandas write them.
    has_row_names: bool,
}

pub fn read(mut reader: Reader) -> Result<Reading, Problem> {
    let (mut table, start) = Table::find(reader.text.window(), reader.hints, reader.zone)?;
    reader.text.advance(start);
    table.survey(reader.text.window());
    reader.each_line(|line, window, number, sink| {
        if is_rule(line) {
            return Ok(line.len());
        }
        let (cells, length) = table.split(line, window);
        let (row, width) = (values(&cells), table.names.len());
        if cells.iter().all(|cell| cell.is_empty()) {
            return Ok(length);
        }
        if table.is_remark(line, &cells) && table.columns.when(&row).is_err() {
            sink(number, Line::LeftOut("not_data"))?;
        } else if cells.len() < width && length == window.len() && row.len() > 1 {
            sink(number, Line::Unreadable(unfinished()))?;
        } else if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let detail = format!("the row has {} cells, and the header {width}", cells.len());
            sink(number, Line::Unreadable(unreadable("too_many_cells", detail)))?;
        } else {
            table.columns.pass(&row, number, sink)?;
        }
        Ok(length)
    })?;
    Ok(Reading { format: table.separator.format(), columns: table.columns.describe(&table.names), own_site: None })
}

fn values<'a>(cells: &'a Cells<'_>) -> Vec<Value<'a>> {
    cells.iter().map(|cell| value(cell)).collect()
}

fn is_rule(line: &str) -> bool {
    line.chars().all(|letter| RULES.contains(letter))
}

impl<'a> Table<'a> {
    /// Also returns where its rows start. A title may happen to have the right words, so the rows below have a say.
    fn find(window: &str, hints: &'a Hints, zone: &Zone) -> Result<(Self, usize), Problem> {
        let lines = || sample(window).filter(|(_, line)| line.len() <= LONGEST_HEADER && !is_rule(line));
        let candidates = || {
            lines().take(TITLE_LINES).flat_map(|(start, _)| Separator::all().map(move |separator| (start, separator)))
        };
        let tables = candidates().filter_map(|(start, separator)| {
            let (table, length) = Self::under(&window[start..], separator, hints, zone).ok()?;
            let (has_header, rows) = (length > 0, &window[start + length..]);
            let merit = (table.dated_rows(rows) > 0, table.alignment.is_none(), table.columns.count(), has_header);
            Some((merit, table, start + length))
        });
        if let Some((_, table, start)) = tables.min_by_key(|(merit, ..)| Reverse(*merit)) {
            return Ok((table, start));
        }
        // The error lists the first line that is as wide as most.
        let width = |separator: Separator, line| join_times(separator.split(line).0).len();
        let likeness = |(start, separator): &(usize, Separator)| {
            let own = width(*separator, first_line(&window[*start..]));
            let alike = lines().take(TITLE_LINES).filter(|(_, line)| own > 1 && width(*separator, line) == own).count();
            Reverse((alike > 1, alike > 0 && matches!(separator, Separator::Letter(_)), alike))
        };
        match candidates().min_by_key(likeness).filter(|best| likeness(best).0 > (false, false, usize::MAX)) {
            Some((start, separator)) => Self::under(&window[start..], separator, hints, zone),
            None => Err(Problem::UnknownFormat),
        }
    }

    /// The table whose header `text` starts with, and that header's length. Columns given by number need none.
    fn under(text: &str, separator: Separator, hints: &'a Hints, zone: &Zone) -> Result<(Self, usize), Problem> {
        let (is_aligned, (names, length)) = (!matches!(separator, Separator::Letter(_)), separator.split(text));
        let names = if is_aligned { join_times(names) } else { names };
        let mut columns = Columns::find(&names, hints, zone)?;
        columns.may_group_by_point = separator == Separator::Letter(';');
        let alignment = is_aligned.then(|| Alignment::of(first_line(text), &names));
        let (names, length) = match columns.when(&values(&names)) {
            Ok(_) => ((1..=names.len()).map(|number| number.to_string()).collect(), 0),
            Err(_) => (names.into_iter().map(Cow::into_owned).collect(), length),
        };
        Ok((Self { separator, names, alignment, columns, has_row_names: false }, length))
    }

    fn rows<'t>(&self, window: &'t str) -> impl Iterator<Item = Cells<'t>> {
        sample(window).filter(|(_, line)| !is_rule(line)).map(|(start, line)| self.split(line, &window[start..]).0)
    }

    fn dated_rows(&self, window: &str) -> usize {
        let is_dated = |cells: &Cells| cells.len() <= self.names.len() + 1 && self.columns.when(&values(cells)).is_ok();
        self.rows(window).take(100).filter(is_dated).count()
    }

    /// Learns what the first rows can tell.
    fn survey(&mut self, window: &str) {
        let is_wider = |(_, line): &(usize, &str)| {
            let cells = self.separator.split(line).0;
            let is_numbered = cells[0].parse::<u64>().is_ok() || line.starts_with('"');
            let cells = if self.alignment.is_some() { join_times(cells) } else { cells };
            is_numbered && cells.len() == self.names.len() + 1 && !cells[self.names.len()].is_empty()
        };
        if sample(window).take(100).filter(is_wider).count() * 2 > sample(window).take(100).count() {
            let without = self.dated_rows(window);
            self.has_row_names = true;
            self.has_row_names = self.dated_rows(window) >= without;
        }
        for cells in self.rows(window).collect::<Vec<_>>() {
            self.columns.learn(&values(&cells));
        }
    }

    /// The cells of the row that starts with this line, and that row's length.
    fn split<'t>(&self, line: &'t str, window: &'t str) -> (Cells<'t>, usize) {
        let width = self.names.len() + usize::from(self.has_row_names);
        let (mut cells, mut length) = self.separator.split(if self.alignment.is_some() { line } else { window });
        // Two stray quotes would make one row of all the lines between them.
        if length > line.len()
            && (cells.len() != width
                || self.is_whole_row(line) && self.is_whole_row(first_line(window[line.len()..].trim_start())))
        {
            (cells, length) = self.separator.split(line);
        }
        if let Some(alignment) = self.alignment.as_ref().filter(|_| cells.len() != width) {
            let others = [Separator::Gaps.split(line).0, join_times(Separator::Spaces.split(line).0)];
            cells = others.into_iter().find(|cells| cells.len() == width).unwrap_or_else(|| {
                let name =
                    if self.has_row_names { line.trim_start().split(' ').next().unwrap_or_default() } else { "" };
                let mut cells = alignment.split(line);
                cells[0] = cells[0].strip_prefix(name).unwrap_or(&cells[0]).trim().to_owned().into();
                self.has_row_names.then(Cow::default).into_iter().chain(cells).collect()
            });
        }
        cells.drain(..usize::from(self.has_row_names));
        (cells, length)
    }

    fn is_whole_row(&self, line: &str) -> bool {
        let cells = self.separator.split(line).0;
        cells.len() >= self.names.len() && self.columns.when(&values(&cells)).is_ok()
    }

    /// The header again, a total, a comment, or a count of rows.
    fn is_remark(&self, line: &str, cells: &Cells<'_>) -> bool {
        let is_total =
            |cell: &Cow<str>| TOTALS.iter().any(|total| cell.trim_end_matches(':').eq_ignore_ascii_case(total));
        let mut words = line.trim_start_matches(['(', '[']).split([' ', ')']);
        let is_count = words.next().is_some_and(|count| count.parse::<u64>().is_ok())
            && words.next().is_some_and(|word| matches!(word, "row" | "rows"));
        is_count || line.starts_with('#') || *cells == self.names || cells.iter().any(is_total)
    }
}
