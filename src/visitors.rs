//! What a site knows of one visitor.

use serde::Serialize;

use crate::domain::calendar::Day;
use crate::domain::site::Site;
use crate::domain::visit::Visitor;
use crate::store::{Result, Store};

#[derive(Debug, Serialize)]
pub struct Profile {
    pub known: bool,
    pub seen_today: bool,
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
    /// Within the site's history.
    pub days: Vec<Day>,
    /// Days in a row, up to today or yesterday.
    pub streak: usize,
    pub longest_streak: usize,
    pub tags: Vec<String>,
}

/// Counts nothing.
pub async fn look_up(store: &Store, site: &Site, visitor: Visitor, now: i64) -> Result<Profile> {
    let (today, sightings) = (site.zone().day_of(now), store.look_up(site, visitor, now).await?);
    let mut days = sightings.days;
    // A site without history still knows today's visitors.
    if let (true, Err(place)) = (sightings.in_todays_table, days.binary_search(&today)) {
        days.insert(place, today);
    }
    let (first_day, last_day) = (days.first().copied(), days.last().copied());
    days.retain(|day| *day >= sightings.floor.min(today));

    let runs = || days.chunk_by(|earlier, later| *earlier + 1 == *later);
    Ok(Profile {
        known: first_day.is_some(),
        seen_today: days.contains(&today),
        first_day,
        last_day,
        streak: runs().next_back().filter(|_| last_day >= Some(today - 1)).map_or(0, <[Day]>::len),
        longest_streak: runs().map(<[Day]>::len).max().unwrap_or(0),
        tags: Vec::new(),
        days,
    })
}
