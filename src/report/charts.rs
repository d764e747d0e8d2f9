//! Charts as SVG, narrow enough for a phone. plotters escapes their text.

use std::ops::Range;

use minijinja::Value;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::map::{COLOURS, CollegeMap};

const WIDTH: u32 = 400;
/// The height in pixels of a bar with the space under it, and of a line of its label.
const BAR: f64 = 21.0;
const LINE: f64 = 15.0;
/// A longer label would run off the chart.
const MAX_LABEL_LENGTH: usize = 58;
const INK: RGBColor = RGBColor(33, 37, 41);
const GRID: RGBColor = RGBColor(228, 231, 235);
const PALE: RGBColor = RGBColor(190, 195, 202);
pub const GREY: RGBColor = RGBColor(130, 138, 148);
/// Okabe and Ito's colours, which stay apart for most colour-blind readers.
pub const PALETTE: [RGBColor; COLOURS] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];

type Drawn = Result<(), Box<dyn std::error::Error>>;

fn svg(height: u32, draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> Value {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    draw(&area).and_then(|()| Ok(area.present()?)).expect("a string takes any drawing");
    drop(area);
    let namespace = r#"xmlns="http://www.w3.org/2000/svg""#;
    Value::from_safe_string(svg.replacen(namespace, r#"role="img""#, 1))
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

fn centred_font() -> TextStyle<'static> {
    font().pos(Pos::new(HPos::Center, VPos::Center))
}

/// The values' range, with a margin.
fn around(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let ends = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let (low, high) = values.into_iter().fold((f64::MAX, f64::MIN), ends);
    let margin =
        0.05 * if high - low > 1e-9 * high.abs() { high - low } else { high.abs().max(1.0) };
    low - margin..high + margin
}

fn tick(value: &f64) -> String {
    ((value * 1e4).round() / 1e4 + 0.0).to_string()
}

/// A number to so many significant `digits`.
pub fn rounded(value: f64, digits: usize) -> String {
    let short = format!("{value:.0$e}", digits - 1);
    short.parse::<f64>().ok().filter(|x| x.abs() < 1e15).map_or(short, |x| x.to_string())
}

pub struct Bar {
    /// The lines of the label.
    pub label: Vec<String>,
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    /// A second value to compare with, which is drawn as a dot.
    pub mark: Option<f64>,
    pub colour: RGBColor,
}

impl Bar {
    pub fn new(label: Vec<String>, value: f64, colour: RGBColor) -> Self {
        Self { label, value, interval: None, mark: None, colour }
    }

    /// A bar that is blue for a gain and orange for a loss.
    pub fn signed(label: Vec<String>, value: f64) -> Self {
        Self::new(label, value, PALETTE[usize::from(value < 0.0)])
    }
}

/// A labelled bar for each row.
pub fn bars(rows: impl IntoIterator<Item = Bar>, axis: &str) -> Option<Value> {
    let rows = &Vec::from_iter(rows);
    let ends = |row: &Bar| {
        [Some(row.value), row.mark, row.interval.map(|x| x.0), row.interval.map(|x| x.1)]
    };
    let ends = || rows.iter().flat_map(ends).flatten();
    let mut range = around(ends().chain([0.0]));
    range.start = if ends().all(|end| end >= 0.0) { 0.0 } else { range.start };
    let height: f64 = rows.iter().map(|row| BAR + LINE * row.label.len() as f64).sum();
    rows.first()?;
    Some(svg(height as u32 + 42, |area| {
        let mut builder = ChartBuilder::on(area);
        builder.margin_left(6).margin_right(14).x_label_area_size(42);
        let mut chart = builder.build_cartesian_2d(range.clone(), 0.0..height)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().x_labels(6).x_label_formatter(&tick).x_desc(axis);
        mesh.axis_style(GREY).label_style(font()).draw()?;
        let (plot, mut top) = (chart.plotting_area(), height);
        for row in rows {
            for line in &row.label {
                let mut line = line.replace(char::is_control, " ");
                if let Some((cut, _)) = line.char_indices().nth(MAX_LABEL_LENGTH) {
                    line.replace_range(cut.., "…");
                }
                let style = font().pos(Pos::new(HPos::Left, VPos::Center));
                plot.draw(&Text::new(line, (range.start, top - LINE / 2.0), style))?;
                top -= LINE;
            }
            let middle = top - 7.0;
            top -= BAR;
            let corners = [(0.0, middle + 6.0), (row.value, middle - 6.0)];
            plot.draw(&Rectangle::new(corners, row.colour.mix(0.8).filled()))?;
            if let Some((low, high)) = row.interval {
                plot.draw(&PathElement::new([(low, middle), (high, middle)], INK.stroke_width(2)))?;
            }
            if let Some(mark) = row.mark {
                plot.draw(&Circle::new((mark, middle), 4, PALETTE[4].filled()))?;
            }
        }
        Ok(())
    }))
}

#[derive(Default)]
pub struct Curve<'a> {
    pub points: &'a [(f64, f64)],
    pub axes: [&'a str; 2],
    /// The x of a point to ring.
    pub chosen: Option<f64>,
    /// Whether to draw y = x from a half to 1.
    pub has_diagonal: bool,
    /// Whether x is a count, so that only whole numbers are labelled.
    pub is_count: bool,
    /// Whether x doubles from point to point, so that it is spaced by its logarithm.
    pub doubles: bool,
}

impl Curve<'_> {
    pub fn draw(&self) -> Option<Value> {
        let place = |&(x, y): &(f64, f64)| (if self.doubles { x.log2() } else { x }, y);
        let diagonal = if self.has_diagonal { vec![(0.5, 0.5), (1.0, 1.0)] } else { Vec::new() };
        let (xs, ys): (Vec<_>, Vec<_>) =
            self.points.iter().map(place).chain(diagonal.clone()).unzip();
        let spell = |x: &f64| match (self.is_count && (x - x.round()).abs() > 1e-9, self.doubles) {
            (true, _) => String::new(),
            (_, true) => tick(&x.exp2()),
            _ => tick(x),
        };
        self.points.first()?;
        Some(svg(250, |area| {
            let mut builder = ChartBuilder::on(area);
            builder.margin_top(8).margin_right(14).x_label_area_size(42).y_label_area_size(64);
            let mut chart = builder.build_cartesian_2d(around(xs), around(ys))?;
            let mut mesh = chart.configure_mesh();
            mesh.max_light_lines(0).bold_line_style(GRID).axis_style(GREY).label_style(font());
            mesh.x_labels(8).x_label_formatter(&spell).x_desc(self.axes[0]);
            mesh.y_labels(6).y_label_formatter(&tick).y_desc(self.axes[1]).draw()?;
            chart.draw_series(LineSeries::new(diagonal, GREY))?;
            let (line, ring) = (PALETTE[0].filled().stroke_width(2), PALETTE[1].stroke_width(2));
            chart
                .draw_series(LineSeries::new(self.points.iter().map(place), line).point_size(3))?;
            let chosen = self.points.iter().filter(|point| Some(point.0) == self.chosen);
            chart.draw_series(chosen.map(|point| Circle::new(place(point), 7, ring)))?;
            Ok(())
        }))
    }
}

pub fn dots(map: &CollegeMap) -> Value {
    let (xs, ys): (Vec<_>, Vec<_>) = map.dots.iter().map(|dot| dot.0).unzip();
    let radius = if map.dots.len() > 200 { 2 } else { 4 };
    svg(340, |area| {
        let mut chart =
            ChartBuilder::on(area).margin(8).build_cartesian_2d(around(xs), around(ys))?;
        let colour = |group: Option<usize>| group.map_or(PALE, |group| PALETTE[group]);
        let dots = map.dots.iter().rev();
        chart.draw_series(dots.map(|x| Circle::new(x.0, radius, colour(x.1).mix(0.8).filled())))?;
        let named = map.named.iter().map(|named| &map.dots[named.0]).enumerate();
        chart.draw_series(named.map(|(at, dot)| {
            EmptyElement::at(dot.0)
                + Circle::new((0, 0), 8, WHITE.filled())
                + Circle::new((0, 0), 8, colour(dot.1).stroke_width(2))
                + Text::new((at + 1).to_string(), (0, 1), centred_font())
        }))?;
        Ok(())
    })
}

pub struct Disc {
    pub centre: (f64, f64),
    /// The disc's area as a share of the largest disc's. It is negative for a loss.
    pub share: f64,
    pub number: Option<usize>,
}

/// The centres are in kilometres. Both axes have one scale, which a bar in the corner shows.
pub fn discs(all: &[Disc]) -> Value {
    const MARGIN: u32 = 28;
    let [xs, ys] = [around(all.iter().map(|x| x.centre.0)), around(all.iter().map(|x| x.centre.1))];
    let (width, spans) = (f64::from(WIDTH - 2 * MARGIN), [&xs, &ys].map(|x| x.end - x.start));
    let height = (width * spans[1] / spans[0]).clamp(width / 3.0, width);
    let unit = (spans[0] / width).max(spans[1] / height);
    let fitted = |x: &Range<f64>, pixels: f64| {
        (x.start + x.end - unit * pixels) / 2.0..(x.start + x.end + unit * pixels) / 2.0
    };
    svg(height as u32 + 2 * MARGIN, |area| {
        area.fill(&RGBColor(243, 246, 249))?;
        let chart = ChartBuilder::on(area)
            .margin(MARGIN)
            .build_cartesian_2d(fitted(&xs, width), fitted(&ys, height))?;
        let radius = |disc: &Disc| (2.0 + 24.0 * disc.share.abs().sqrt()) as i32;
        for disc in all {
            let colour =
                if disc.share == 0.0 { PALE } else { PALETTE[usize::from(disc.share < 0.0)] };
            let circle = Circle::new(disc.centre, radius(disc), colour.mix(0.5).filled());
            chart.plotting_area().draw(&circle)?;
        }
        for (disc, number) in all.iter().filter_map(|disc| Some((disc, disc.number?))) {
            // The number of a small disc stands beside it.
            let shift = if radius(disc) < 8 { radius(disc) + 6 } else { 0 };
            let text = Text::new(number.to_string(), (shift, 1), centred_font());
            chart.plotting_area().draw(&(EmptyElement::at(disc.centre) + text))?;
        }
        let longest = unit * width / 3.0;
        let lengths = [5.0, 2.0, 1.0].map(|x| x * 10f64.powf(longest.log10().floor()));
        let km = lengths.into_iter().find(|&km| km <= longest).unwrap_or(longest);
        let (end, y) = (10 + (km / unit).round() as i32, (height as u32 + 2 * MARGIN) as i32 - 10);
        area.draw(&PathElement::new([(10, y - 4), (10, y), (end, y), (end, y - 4)], INK))?;
        let style = font().pos(Pos::new(HPos::Left, VPos::Center));
        area.draw(&Text::new(format!("{} km", rounded(km, 1)), (end + 6, y - 2), style))?;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_escaped_and_cut_to_fit() {
        let label = vec!["<script>A & B".to_owned(), "é".repeat(MAX_LABEL_LENGTH + 1)];
        let chart = bars([Bar::signed(label, -1.0)], "Axis").unwrap().to_string();
        assert!(chart.contains("&lt;script&gt;A &amp; B") && !chart.contains("<script"));
        assert!(chart.contains('…') && chart.matches('é').count() == MAX_LABEL_LENGTH);
    }

    #[test]
    fn no_rows_make_no_chart() {
        assert!(bars([], "Axis").is_none() && Curve::default().draw().is_none());
    }
}
