package intake

import (
	"cmp"
	"context"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// answerTimeout is how long one caller's stuck reply queue may hold up a batch's acks.
const answerTimeout = 5 * time.Second

// answer sends the replies that were asked for, and returns the first failure.
func (in *Intake) answer(ctx context.Context, batch []*request) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if in.answers == nil {
		in.answers, in.closeAnswers = in.OpenAnswers()
	}
	var receipts []message.Receipt
	for _, r := range batch {
		asked := r.delivery.Message()
		if asked.ReplyTo == "" || r.reply == nil {
			continue
		}
		reply, err := message.New(r.reply)
		reply.Key, reply.CorrelationID = asked.ReplyTo, cmp.Or(asked.CorrelationID, asked.ID)
		if answer, ok := r.reply.(schedule.Answer); ok && answer.Repeat {
			reply.Headers = message.Headers{schedule.HeaderRepeat: true}
		}
		var receipt message.Receipt
		if err == nil {
			receipt, err = in.answers.PublishAsync(ctx, reply)
		}
		if failure = cmp.Or(failure, err); err == nil {
			receipts = append(receipts, receipt)
		}
	}
	for _, receipt := range receipts {
		failure = cmp.Or(failure, receipt.Wait(ctx))
	}
	if ctx.Err() != nil { // confirms come in order, so every later answer would wait behind the stuck one
		in.closeAnswers()
		in.answers = nil
	}
	return failure
}
