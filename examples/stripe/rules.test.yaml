rules: rules.yaml
tests:
  - name: a paid invoice reaches both services
    source: stripe
    payload:
      id: evt_1
      type: invoice.paid
      data: {object: {id: in_1, customer: cus_1, amount_paid: 4900}}
    deliveries:
      - rule: credit-payments
        body: {customer: cus_1, cents: 4900, event_id: evt_1}
      - rule: customer-timeline
        unchanged: true

  - name: a free trial credits nothing
    source: stripe
    payload:
      id: evt_2
      type: invoice.paid
      data: {object: {id: in_2, customer: cus_1, amount_paid: 0}}
    deliveries:
      - rule: customer-timeline

  - name: a dispute goes to support
    source: stripe
    payload:
      id: evt_3
      type: charge.dispute.created
      data: {object: {id: du_1, charge: ch_1, amount: 4900}}
    deliveries:
      - rule: customer-timeline
        unchanged: true

  - name: other events go nowhere
    source: stripe
    payload: {id: evt_4, type: product.updated, data: {object: {id: prod_1}}}
    deliveries: []
