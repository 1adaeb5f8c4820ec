//! What ten times the visitors cost, in memory and for each event.

use std::collections::HashMap;

use crate::contender::Round;
use crate::population::Population;
use crate::recipe;
use crate::report::{self, Table};
use crate::sites::DAYS;

pub struct Growth {
    memory: Table,
    costs: Table,
    /// Each figure of the smaller site, which is entered first.
    smaller: HashMap<String, f64>,
}

impl Growth {
    pub fn new() -> Self {
        Self {
            memory: Table::new(format!("{DAYS} days")),
            costs: Table::new("As a site grows"),
            smaller: HashMap::new(),
        }
    }

    /// The recipe's days are all alike, so one is measured and multiplied.
    pub async fn enter_memory(&mut self, people: &Population, bytes: f64) {
        let daily = people.on(0).len() as u32;
        let (recipe, growth) =
            (recipe::memory_of_day(daily).await * DAYS as f64, self.against_smaller("memory", bytes));
        let (table, row) = (&mut self.memory, &format!("{} visitors a day", report::count(daily)));
        table.set(row, "Visitors in all", report::count(people.size()));
        table.set(row, "uvcount", report::megabytes(bytes));
        table.set(row, "Against the smaller", growth);
        table.set(row, &format!("The recipe, one day × {DAYS}"), report::megabytes(recipe));
        table.set(row, "Against the recipe", report::number(bytes / recipe));
    }

    pub fn enter_cost(&mut self, load: &str, site: &str, round: &Round) {
        let row = &format!("{load}, {site}");
        let growth = self.against_smaller(load, round.cpu.total().as_secs_f64());
        round.enter(&mut self.costs, row);
        self.costs.set(row, "CPU against the smaller", growth);
    }

    fn against_smaller(&mut self, figure: &str, value: f64) -> String {
        report::number(value / *self.smaller.entry(figure.to_owned()).or_insert(value))
    }
}
