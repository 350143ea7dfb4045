Need:
  actionable: true
  children:
    Rescue: Someone is trapped, missing or in danger, and asks to be fetched
    Supplies: Someone asks for water, food, medicine or fuel
Offer:
  Shelter: A place to sleep or get warm is open
  Volunteers: People offer to help with the work
Chatter: Prayers, jokes, adverts and anything else that needs no response
