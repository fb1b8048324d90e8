// Numbers and lists as the page writes them.

const [numbers, lists] = [new Intl.NumberFormat("en"), new Intl.ListFormat("en-GB")];

export const number = (value) => numbers.format(value);
export const list = (items) => lists.format(new Set(items));
