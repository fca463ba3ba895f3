//! Line charts, bars and heat maps, as SVG text.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

/// A file that an evaluation leaves.
pub struct Figure {
    pub name: String,
    pub text: String,
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(90, 90, 90),
];
const FONT: &str = "sans-serif";

fn draw(
    name: &str,
    size: (u32, u32),
    paint: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<()>,
) -> Result<Figure> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    area.fill(&WHITE)?;
    paint(&area)?;
    area.present()?;
    drop(area);
    Ok(Figure { name: format!("{name}.svg"), text })
}

pub(crate) struct Axis<'a> {
    pub title: &'a str,
    pub range: Range<f64>,
    pub label: &'a dyn Fn(&f64) -> String,
}

impl<'a> Axis<'a> {
    pub fn unit(title: &'a str) -> Axis<'a> {
        Axis { title, range: 0.0..1.0, label: &|value| format!("{value:.1}") }
    }
}

pub(crate) fn lines(
    name: &str,
    title: &str,
    [x, y]: [Axis; 2],
    series: &[(String, Vec<(f64, f64)>)],
) -> Result<Figure> {
    draw(name, (640, 480), |area| {
        let mut chart = ChartBuilder::on(area);
        chart.caption(title, (FONT, 20)).margin(14).x_label_area_size(44).y_label_area_size(54);
        let mut chart = chart.build_cartesian_2d(x.range, y.range)?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).label_style((FONT, 15)).x_desc(x.title).y_desc(y.title);
        mesh.x_label_formatter(x.label).y_label_formatter(y.label).draw()?;
        for ((label, points), colour) in series.iter().zip(COLOURS.iter().cycle()) {
            let style = colour.stroke_width(2);
            let drawn = chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
            drawn.label(label).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::LowerRight).label_font((FONT, 15)).background_style(WHITE.mix(0.85));
        Ok(legend.draw()?)
    })
}

/// The longest bar comes first.
pub(crate) fn bars(name: &str, title: &str, mut values: Vec<(&str, f64)>) -> Result<Figure> {
    values.sort_by(|a, b| b.1.total_cmp(&a.1));
    let longest = values.first().map_or(1.0, |first| first.1.max(1e-9));
    draw(name, (640, 60 + 22 * values.len() as u32), |area| {
        let (area, style) = (area.titled(title, (FONT, 20))?, TextStyle::from((FONT, 15)));
        for (&(label, value), top) in values.iter().zip((10..).step_by(22)) {
            let end = 170 + (400.0 * value / longest) as i32;
            area.draw_text(label, &style, (14, top + 2))?;
            area.draw(&Rectangle::new([(170, top), (end, top + 16)], COLOURS[0].filled()))?;
            area.draw_text(&format!("{value:.2}"), &style, (end + 6, top + 2))?;
        }
        Ok(())
    })
}

/// `cells` holds a value from 0 to 1 for each row and column, row by row.
pub(crate) fn heat_map(name: &str, title: &str, [rows, columns]: [&[String]; 2], cells: &[f64]) -> Result<Figure> {
    draw(name, ((150 + 96 * columns.len() as u32).max(480), 80 + 34 * rows.len() as u32), |area| {
        let (area, style) = (area.titled(title, (FONT, 20))?, TextStyle::from((FONT, 15)));
        let corner = |row: usize, column: usize| (130 + 96 * column as i32, 36 + 34 * row as i32);
        for (column, label) in columns.iter().enumerate() {
            area.draw_text(label, &style, (corner(0, column).0 + 6, 16))?;
        }
        for (row, label) in rows.iter().enumerate() {
            area.draw_text(label, &style, (14, corner(row, 0).1 + 10))?;
        }
        for (at, value) in cells.iter().enumerate() {
            let (x, y) = corner(at / columns.len(), at % columns.len());
            area.draw(&Rectangle::new([(x, y), (x + 94, y + 32)], COLOURS[0].mix(value * value).filled()))?;
            area.draw_text(&format!("{value:.2}"), &style, (x + 32, y + 10))?;
        }
        Ok(())
    })
}
