package ui

import "strconv"

// pageSize is the number of rows on one page of a list.
const pageSize = 50

// pager describes which page of a list is shown.
type pager struct {
	// First and Last are the positions of the page's rows, counting from 1.
	First int
	Last  int
	// Total is zero for history, whose size is not known.
	Total int
	// PreviousLink and NextLink are empty at the ends of the list.
	PreviousLink string
	NextLink     string
}

// newPager returns the pager for the page that the URL asks for. If that is past the end, it gives the last page.
func newPager(here pageURL, total int) pager {
	pageCount := (total + pageSize - 1) / pageSize
	number := max(1, min(here.getNumber("page"), pageCount))
	p := pager{First: (number-1)*pageSize + 1, Last: min(number*pageSize, total), Total: total}
	if number > 1 {
		p.PreviousLink = here.With("page", strconv.Itoa(number-1)).String()
	}
	if p.Last < total {
		p.NextLink = here.With("page", strconv.Itoa(number+1)).String()
	}
	return p
}

// rowsOnPage returns the part of a whole list that is on the pager's page.
func rowsOnPage[T any](p pager, rows []T) []T { return rows[p.First-1 : p.Last] }
