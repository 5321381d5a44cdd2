package main

import (
	"bytes"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// A trace is one contender's line in a plot. The colours stay apart for the colour-blind.
type trace struct {
	name   string
	colour color.RGBA
	runs   func(result) []float64
}

var traces = []trace{
	{"Wasmlane", color.RGBA{0, 114, 178, 255}, func(r result) []float64 { return r.ours }},
	{"UCX", color.RGBA{230, 159, 0, 255}, peerRuns(false)},
	{"UCX at its best", color.RGBA{204, 121, 167, 255}, peerRuns(true)},
}

func peerRuns(best bool) func(result) []float64 {
	return func(r result) []float64 {
		if r.againstBest() != best {
			return nil
		}
		return r.peer
	}
}

// plotSweep draws sweep-LANE.svg, with a plot for each test, into dir if there is one.
func plotSweep(dir string, results []result) error {
	if dir == "" {
		return nil
	}
	byLane := map[string][]*plot.Plot{}
	for _, curve := range byCurve(steady(results)) {
		p, err := plotCurve(curve)
		if err != nil {
			return err
		}
		byLane[curve[0].row.lane] = append(byLane[curve[0].row.lane], p)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for lane, plots := range byLane {
		columns := min(2, len(plots))
		tiles := draw.Tiles{Cols: columns, Rows: (len(plots) + columns - 1) / columns, PadX: 16, PadY: 16, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 16}
		canvas := vgsvg.New(vg.Length(400*tiles.Cols), vg.Length(270*tiles.Rows))
		page := draw.New(canvas)
		page.SetColor(color.White)
		page.Fill(page.Path())
		for i, p := range plots {
			p.Draw(tiles.At(page, i%columns, i/columns))
		}
		var svg bytes.Buffer
		if _, err := canvas.WriteTo(&svg); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "sweep-"+lane+".svg"), svg.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func plotCurve(curve []result) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Y.Label.Text = curve[0].curve()+" (cores near: solid; far: dashed)", curve[0].row.metric.unit
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(sizeTicks), plot.LogTicks{Prec: -1}
	p.Legend.Top, p.Legend.Left = curve[0].row.metric.lowerIsBetter, curve[0].row.metric.lowerIsBetter
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{225}, color.Gray{225}
	p.Add(grid)
	for _, t := range traces {
		has := slices.DeleteFunc(slices.Clone(curve), func(r result) bool { return len(t.runs(r)) == 0 })
		for _, where := range []placement{near, far} {
			var points plotter.XYs
			for _, r := range onePerSize(has, where) {
				points = append(points, plotter.XY{X: float64(r.row.size), Y: stats.Median(t.runs(r))})
			}
			line, dots, err := plotter.NewLinePoints(points)
			if err != nil {
				return nil, err
			}
			line.Color, dots.Color, dots.Radius, dots.Shape = t.colour, t.colour, 2, draw.CircleGlyph{}
			if where == far {
				line.Dashes, dots.Shape = []vg.Length{3, 2}, draw.RingGlyph{}
			} else if len(has) > 0 {
				p.Legend.Add(t.name, line)
			}
			if len(points) > 0 {
				p.Add(line, dots)
			}
		}
	}
	// Whole decades give the axis labels, and one point a range.
	p.Y.Min, p.Y.Max = math.Pow(10, math.Floor(math.Log10(p.Y.Min))), math.Pow(10, math.Floor(math.Log10(p.Y.Max))+1)
	p.X.Min, p.X.Max = p.X.Min/1.5, p.X.Max*1.5
	return p, nil
}

// sizeTicks marks each power of two, and names at most about eight of them.
func sizeTicks(low, high float64) (ticks []plot.Tick) {
	every := int(math.Log2(high/low))/8 + 1
	for power := 0; float64(int(1)<<power) <= high; power++ {
		tick := plot.Tick{Value: float64(int(1) << power)}
		if power%every == 0 {
			tick.Label = sizeName(1 << power)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}
