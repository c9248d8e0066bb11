//! The `schedule` annotation, read as cron-connector reads it.
//!
//! The connector uses Go's robfig/cron. Rust's crates differ from that in when the day of the month
//! and the weekday must both match, so the same text would fire on other days.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::TextMap;
use super::name::quoted;

pub const TOPIC: &str = "cron-function";
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

#[derive(Clone, Debug)]
pub enum Schedule {
    /// Fires when the seconds since 1970 are a multiple of this, so that all federators agree.
    Every(i64),
    Calendar(Box<Calendar>),
}

#[derive(Clone, Debug)]
pub struct Calendar {
    zone: TimeZone,
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Clone, Copy, Debug, Default)]
struct Field {
    /// A bit for each value that matches.
    values: u64,
    /// Whether it has a `*` or `?` with no step above 1.
    is_any: bool,
}

/// What is wrong with a schedule. The text ends a sentence about the annotation.
#[derive(Debug, thiserror::Error)]
pub enum BadSchedule {
    #[error("has {0} fields, and needs five: minute, hour, day of the month, month and weekday")]
    Fields(usize),
    #[error("has {text}, where values from {first} to {last} are allowed")]
    Value { text: String, first: u8, last: u8 },
    #[error("names the time zone {0}, which is not known")]
    Zone(String),
    #[error("needs a duration after `@every`, such as 90s or 1h30m")]
    Interval,
    #[error(
        "is none of @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly and @every"
    )]
    Word,
}

impl Schedule {
    /// `None` unless the annotations ask for scheduled calls.
    pub fn of(annotations: &TextMap) -> Option<Result<Self, BadSchedule>> {
        let text = annotations.get("schedule").map_or("", String::as_str);
        (annotations.get("topic")? == TOPIC).then(|| Self::parse(text))
    }

    fn parse(text: &str) -> Result<Self, BadSchedule> {
        let (zone, text) = split_zone(text.trim())?;
        if let Some(interval) = text.strip_prefix("@every ") {
            let interval =
                humantime::parse_duration(interval).map_err(|_| BadSchedule::Interval)?;
            let seconds = i64::try_from(interval.as_secs()).map_err(|_| BadSchedule::Interval)?;
            return Ok(Self::Every(seconds.max(1)));
        }
        let text = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => return Err(BadSchedule::Word),
            _ => text,
        };
        let fields: Vec<&str> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(BadSchedule::Fields(fields.len()));
        };
        Ok(Self::Calendar(Box::new(Calendar {
            zone,
            minutes: Field::parse(minutes, 0..=59, &[])?,
            hours: Field::parse(hours, 0..=23, &[])?,
            days: Field::parse(days, 1..=31, &[])?,
            months: Field::parse(months, 1..=12, &MONTHS)?,
            weekdays: Field::parse(weekdays, 0..=6, &WEEKDAYS)?,
        })))
    }

    /// Whether a tick falls on this second since 1970.
    pub fn fires_at(&self, second: i64) -> bool {
        match self {
            Self::Every(interval) => second % interval == 0,
            Self::Calendar(calendar) => {
                second % 60 == 0
                    && Timestamp::from_second(second).is_ok_and(|time| calendar.has(time))
            }
        }
    }
}

fn split_zone(text: &str) -> Result<(TimeZone, &str), BadSchedule> {
    let Some(rest) = text.strip_prefix("CRON_TZ=").or(text.strip_prefix("TZ=")) else {
        return Ok((TimeZone::UTC, text));
    };
    let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let zone = TimeZone::get(name).map_err(|_| BadSchedule::Zone(quoted(name)))?;
    Ok((zone, rest.trim()))
}

impl Calendar {
    fn has(&self, time: Timestamp) -> bool {
        let local = self.zone.to_datetime(time);
        let has_day = self.days.has(local.day());
        let has_weekday = self.weekdays.has(local.weekday().to_sunday_zero_offset());
        // If both fields name days, either is enough.
        let has_date = if self.days.is_any || self.weekdays.is_any {
            has_day && has_weekday
        } else {
            has_day || has_weekday
        };
        has_date
            && self.months.has(local.month())
            && self.hours.has(local.hour())
            && self.minutes.has(local.minute())
    }
}

impl Field {
    /// `names` stand for the allowed values, from the first.
    fn parse(text: &str, allowed: RangeInclusive<u8>, names: &[&str]) -> Result<Self, BadSchedule> {
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            field.add(part, &allowed, names).ok_or_else(|| BadSchedule::Value {
                text: quoted(part),
                first: *allowed.start(),
                last: *allowed.end(),
            })?;
        }
        Ok(field)
    }

    /// Adds `*`, `N` or `N-M`, each with or without `/STEP`. `N/STEP` runs to the last value.
    fn add(&mut self, part: &str, allowed: &RangeInclusive<u8>, names: &[&str]) -> Option<()> {
        let value = |text: &str| {
            let named =
                allowed.clone().zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
            let value = named.map(|(value, _)| value).or(text.parse().ok())?;
            allowed.contains(&value).then_some(value)
        };
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => {
                (range, Some(step.parse::<usize>().ok().filter(|step| *step > 0)?))
            }
            None => (part, None),
        };
        let is_star = matches!(range, "*" | "?");
        let values = match range.split_once('-') {
            _ if is_star => allowed.clone(),
            Some((first, last)) => value(first)?..=value(last)?,
            None if step.is_some() => value(range)?..=*allowed.end(),
            None => value(range)?..=value(range)?,
        };
        if values.is_empty() {
            return None;
        }
        let step = step.unwrap_or(1);
        self.is_any |= is_star && step == 1;
        for value in values.step_by(step) {
            self.values |= 1 << value;
        }
        Some(())
    }

    fn has(self, value: i8) -> bool {
        self.values & (1 << value) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line has a schedule, and its first three ticks after the start of 2027 or `error`. The
    /// answers are those of robfig/cron 3.0.1.
    #[test]
    fn agrees_with_the_parser_of_cron_connector() {
        let start = "2027-01-01T00:00:00Z".parse::<Timestamp>().unwrap().as_second();
        for line in include_str!("../../tests/fixtures/schedules.txt").lines() {
            let (text, expected) = line.split_once(" => ").unwrap();
            let ticks = Schedule::parse(text).map_or("error".to_owned(), |schedule| {
                let minutes =
                    (start + 60..).step_by(60).filter(|second| schedule.fires_at(*second));
                let ticks = minutes
                    .take(3)
                    .map(|second| Timestamp::from_second(second).unwrap().to_string());
                ticks.collect::<Vec<_>>().join(" ")
            });
            assert_eq!(ticks, expected, "{text}");
        }
    }

    #[test]
    fn an_interval_counts_whole_seconds_from_1970() {
        let ticks = |text| {
            Vec::from_iter(
                (1..200).filter(|second| Schedule::parse(text).unwrap().fires_at(*second)),
            )
        };
        assert_eq!(ticks("@every 1m30.5s"), [90, 180]);
        assert_eq!(ticks("@every 10ms").len(), 199);
        assert!(Schedule::parse("@every day").is_err());
    }
}
