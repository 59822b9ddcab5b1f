package grampus.bench;

import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;

/**
 * Ratios as an SVG, with bars that start at 1 on a log scale. It has a background of its own, as an image cannot know
 * the colour of the page around it. All its text is the benchmark's own, and has nothing to escape.
 */
final class Chart {
  record Bar(String name, double ratio) {}

  record Panel(String name, List<Bar> bars) {}

  private static final int WIDTH = 820;
  private static final int LEFT = 300;
  private static final int RIGHT = WIDTH - 60;
  private static final int TOP = 60;
  private static final int ROW = 17;
  private static final int GAP = 8;
  /** The aims: for every workload, and for their mean. */
  private static final int LEAST = 2;
  private static final int MEAN = 5;
  private static final String INK = "#24292f";

  private final StringBuilder svg = new StringBuilder();
  private final double lowest;
  private final double highest;

  private Chart(DoubleSummaryStatistics ratios) {
    lowest = Math.min(1, ratios.getMin());
    highest = Math.max(10, ratios.getMax());
  }

  static String svg(String title, List<Panel> panels) {
    return new Chart(panels.stream().flatMap(panel -> panel.bars().stream()).mapToDouble(Bar::ratio)
        .filter(Double::isFinite).summaryStatistics()).draw(title, panels);
  }

  private String draw(String title, List<Panel> panels) {
    int bottom = TOP + panels.stream().mapToInt(panel -> panel.bars().size() * ROW + GAP).sum();
    add("<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' role='img' "
        + "font-family='sans-serif' font-size='12' fill='%3$s'>", WIDTH, bottom + ROW, INK);
    add("<title>%s</title>", title);
    add("<rect width='%d' height='%d' rx='6' fill='#f6f8fa'/>", WIDTH, bottom + ROW);
    add("<text x='16' y='26' font-size='14' font-weight='bold'>%s (log scale)</text>", title);
    for (int ratio : new int[] {1, LEAST, MEAN, 10, 20, 50, 100}) {
      if (ratio <= highest) {
        add("<line x1='%1$.1f' x2='%1$.1f' y1='%2$d' y2='%3$d' stroke='%4$s'/>", x(ratio), TOP - 4, bottom,
            ratio == LEAST || ratio == MEAN ? "#57606a" : "#d0d7de");
        add("<text x='%.1f' y='%d' text-anchor='middle'>%d×</text>", x(ratio), TOP - 10, ratio);
      }
    }
    int y = TOP;
    for (Panel panel : panels) {
      add("<text x='16' y='%d' font-weight='bold'>%s</text>", y + 12, panel.name());
      for (Bar bar : panel.bars()) {
        draw(bar, y);
        y += ROW;
      }
      y += GAP;
    }
    add("</svg>");
    return svg.toString();
  }

  private void draw(Bar bar, int y) {
    double end = x(Double.isFinite(bar.ratio()) ? bar.ratio() : 1);
    add("<text x='%d' y='%d' text-anchor='end'>%s</text>", LEFT - 8, y + 12, bar.name());
    add("<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>", Math.min(x(1), end), y + 2,
        Math.abs(end - x(1)), ROW - 4, bar.ratio() < LEAST ? "#d9730d" : "#2f7fd1");
    add("<text x='%d' y='%d' text-anchor='end'>%s</text>", WIDTH - 16, y + 12, Report.times(bar.ratio()));
  }

  private double x(double ratio) {
    return LEFT + (RIGHT - LEFT) * Math.log(ratio / lowest) / Math.log(highest / lowest);
  }

  private void add(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }
}
