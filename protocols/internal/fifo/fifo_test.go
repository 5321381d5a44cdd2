package fifo

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueBehavesLikeASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var q Queue[int]
		var model []int
		for value := range 200 {
			if len(model) == 0 || random.IntN(5) < 3 {
				q.Push(value)
				model = append(model, value)
			} else if got := q.Pop(); got == model[0] {
				model = model[1:]
			} else {
				t.Fatalf("popped %d, want %d", got, model[0])
			}
			held := make([]int, q.Len())
			for i := range held {
				held[i] = q.At(i)
			}
			if !slices.Equal(held, model) {
				t.Fatalf("holds %v, want %v", held, model)
			}
		}
	}
}

func TestFramesBehaveLikeASlice(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, noise := rand.New(source), make([]byte, 2*maxBlock)
	_, _ = source.Read(noise)
	sizes := []int{0, 1, 7, 100, 100, minBlock - lengthSize, minBlock - lengthSize + 1, 5000, maxBlock + 1}
	var queues [2]Frames
	var models [2][][]byte
	for range 5000 {
		i := random.IntN(2)
		q, model := &queues[i], &models[i]
		switch action := random.IntN(20); {
		case action == 0:
			q.Prepend(&queues[1-i])
			*model, models[1-i] = append(models[1-i], *model...), nil
		case action < 9 || len(*model) == 0:
			frame := noise[random.IntN(1000):][:sizes[random.IntN(len(sizes))]]
			cut := random.IntN(len(frame) + 1)
			q.Push(frame[:cut], frame[cut:])
			*model = append(*model, frame)
		case !bytes.Equal(q.Front(), (*model)[0]):
			t.Fatal("the front differs")
		default:
			q.Pop()
			*model = (*model)[1:]
		}
		for i := range queues {
			size := 0
			for _, frame := range models[i] {
				size += lengthSize + len(frame)
			}
			if q := &queues[i]; q.Size() != size || q.Empty() != (size == 0) || !slices.EqualFunc(slices.Collect(q.All), models[i], bytes.Equal) {
				t.Fatalf("the queue of %d bytes differs from its model of %d", q.Size(), size)
			}
		}
	}
}
