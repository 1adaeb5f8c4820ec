//! A question's filter and `by`, and the rows of which table they select.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Unanswerable;
use crate::classify::attribution::{caseless, source_name};
use crate::classify::page::Address;
use crate::domain::breakdown::{Breakdown, Dimension, RowName, cut, same};
use crate::domain::tally::Losses;
use crate::domain::{Invalid, composed};
use crate::store::tallies::Parts;

const MAX_FILTER_VALUES: usize = 10_000;

/// Something to filter or list by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    Event,
    /// With the property's name for [`Dimension::Props`], and an empty one for the others.
    Dimension(Dimension, String),
}

impl Facet {
    pub const NAMES: [&str; 7] = ["page", "source", "channel", "campaign", "group", "event", "props.NAME"];
    pub const PAGE: Self = Self::Dimension(Dimension::Page, String::new());

    pub fn parse(name: &str) -> Option<Self> {
        let plain =
            || Dimension::ALL.into_iter().find(|dimension| *dimension != Dimension::Props && dimension.name() == name);
        match composed(name).strip_prefix("props.").map(cut) {
            Some(prop) => (!prop.is_empty()).then(|| Self::Dimension(Dimension::Props, prop.to_owned())),
            None if name == "event" => Some(Self::Event),
            None => plain().map(|dimension| Self::Dimension(dimension, String::new())),
        }
    }

    /// The value that this text would be counted as.
    pub fn normalise(&self, text: &str) -> String {
        match self {
            Self::Dimension(Dimension::Page, _) => Address::parse(text).page(),
            Self::Dimension(Dimension::Source, _) => source_name(text),
            Self::Dimension(Dimension::Channel | Dimension::Campaign, _) => caseless(text),
            _ => cut(&composed(text)).to_owned(),
        }
    }
}

impl fmt::Display for Facet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event => f.write_str("event"),
            Self::Dimension(Dimension::Props, prop) => write!(f, "props.{prop}"),
            Self::Dimension(dimension, _) => f.write_str(dimension.name()),
        }
    }
}

/// For each facet, the values of which any will do.
#[derive(Debug, Default)]
pub struct Filter {
    values: BTreeMap<Facet, BTreeSet<String>>,
    given: usize,
    blank: Option<Facet>,
}

impl Filter {
    pub fn add(&mut self, facet: Facet, text: &str) {
        self.given += 1;
        if text.trim().is_empty() {
            self.blank = Some(facet);
        } else if self.given <= MAX_FILTER_VALUES {
            // As typed too: a listed value such as `/a?b`, decoded from `/a%3Fb`, is not its own normal form.
            let spellings = [facet.normalise(text), cut(text).to_owned()];
            self.values.entry(facet).or_default().extend(spellings);
        }
    }

    pub fn check(&self) -> Result<(), Invalid> {
        match &self.blank {
            Some(facet) => Err(Invalid(format!("{facet} is empty; give it a value, or leave it out"))),
            None if self.given > MAX_FILTER_VALUES => {
                Err(Invalid(format!("a filter takes up to {MAX_FILTER_VALUES} values")))
            }
            None => Ok(()),
        }
    }

    /// `None` if there is neither a filter nor anything to list by.
    pub fn select(mut self, by: Option<&Facet>) -> Result<Option<Selection>, Unanswerable> {
        let events = self.values.remove(&Facet::Event);
        let by_event = events.is_some() || by == Some(&Facet::Event);
        let others: BTreeSet<&Facet> = self.values.keys().chain(by).filter(|facet| **facet != Facet::Event).collect();
        let (dimension, prop) = match Vec::from_iter(others)[..] {
            [one, other, ..] => {
                let detail =
                    format!("{one} and {other} are not counted together; only event goes with another dimension");
                return Err(Unanswerable("unsupported_filter", detail));
            }
            [Facet::Dimension(dimension, prop)] => (Some(*dimension), prop.clone()),
            _ if by_event => (None, String::new()),
            _ => return Ok(None),
        };
        let values = self.values.into_values().next();
        Ok(Some(Selection { breakdown: Breakdown { dimension, by_event }, prop, events, values }))
    }
}

#[derive(Debug, Clone)]
pub struct Selection {
    pub breakdown: Breakdown,
    prop: String,
    /// `None` is any.
    events: Option<BTreeSet<String>>,
    values: Option<BTreeSet<String>>,
}

impl Selection {
    pub(super) fn has(&self, row: RowName<'_>) -> bool {
        let among =
            |wanted: &Option<BTreeSet<String>>, text: &str| wanted.as_ref().is_none_or(|wanted| wanted.contains(text));
        same(row.prop, &self.prop) && among(&self.values, row.value) && among(&self.events, row.event)
    }

    pub(super) fn parts(&self) -> Parts {
        let known = if self.breakdown.dimension.is_some() { &self.values } else { &self.events };
        known.as_ref().map_or(Parts::ALL, |values| Parts::holding(values.iter().map(String::as_str)))
    }

    /// Whether a table with these losses may have dropped a selected row.
    pub(super) fn suffers(&self, losses: Losses) -> bool {
        match &self.events {
            _ if self.breakdown.dimension.is_none() || !self.breakdown.by_event => losses.include(("", &self.prop)),
            Some(events) => events.iter().any(|event| losses.include((event, &self.prop))),
            None => losses != Losses::default(),
        }
    }
}
