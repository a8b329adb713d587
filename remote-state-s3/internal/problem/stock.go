package problem

// StockWrite is the code of a write by stock Terraform that the replicas have yet to get.
const StockWrite Code = "stock_write"

// OnlyPrimaryHasStockWrite warns of it.
func (s State) OnlyPrimaryHasStockWrite(primary Copy) *Problem {
	return newf(StockWrite, "Stock Terraform has written serial %d of %s. It follows the version before, so it is used. "+
		"Only that bucket has it, so an outage there would hide it. The next apply copies it to the replicas, and so does: terraform state sync",
		primary.Doc.Serial, s.in(primary.Bucket)).warning(stockWriteSummary, s.Key)
}

const stockWriteSummary = "The last change is only in the primary"

// StockWriteTopic is the Topic of that warning.
func (s State) StockWriteTopic() string { return topic(stockWriteSummary, s.Key) }
